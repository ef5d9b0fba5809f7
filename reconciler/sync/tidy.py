"""Deleting the releases and scratch pods that a cluster has outgrown."""

from reconciler.sync.context import Context
from reconciler.sync.scratch_pods import discard_scratch_pods


def tidy(context: Context) -> None:
    """It can wait until the outcome is reported."""
    record, memory = context.record, context.memory
    kept = {record.pending, record.active, record.good, *(record.watch.fallbacks if record.watch else ())}
    known = {*memory.releases, *([memory.booted.digest] if memory.booted else [])}
    memory.booted = None
    if record.good and known - kept:
        context.store.discard_all_but(kept)
        memory.releases = {key: each for key, each in memory.releases.items() if key in kept}
        if active := context.release(record.active):
            discard_scratch_pods(context.site, but_for=active.rendered)
