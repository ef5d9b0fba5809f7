"""Delete what slurmcd kept for itself: scratch pods, releases, and last the record."""

from reconciler.sync.context import Attempt
from reconciler.sync.scratch_pods import discard_scratch_pods


def forget(attempt: Attempt) -> None:
    context = attempt.context
    discard_scratch_pods(context.site, but_for=None)
    context.store.discard_all_but(set())
    context.store.delete_record()
