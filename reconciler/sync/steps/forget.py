"""Delete what slurmcd kept for itself: scratch pods, releases, and last the record."""

from reconciler.sync.context import Attempt, Context
from reconciler.sync.steps.preflight import discard_scratch_pods


def forget(attempt: Attempt) -> None:
    context = attempt.context
    discard_scratch_pods(context.site, but_for=None)
    context.store.discard_all_but(set())
    context.store.delete_record()


def tidy(context: Context) -> None:
    """The same for what a cluster that stays has outgrown. It can wait until the outcome is reported."""
    record, memory = context.record, context.memory
    kept = {record.pending, record.active, record.good}
    known = {*memory.releases, *([memory.booted.digest] if memory.booted else [])}
    memory.booted = None
    if record.good and known - kept:
        context.store.discard_all_but(kept)
        memory.releases = {key: each for key, each in memory.releases.items() if key in kept}
        if active := context.release(record.active):
            discard_scratch_pods(context.site, but_for=active.rendered)
