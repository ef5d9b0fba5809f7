"""Ask Kubernetes, by dry run, what would change. What it won't take is refused before anything is written."""

from reconciler.cluster.stops import Failure
from reconciler.findings import Refusal
from reconciler.sync.context import Attempt


def plan(attempt: Attempt) -> None:
    # Without it there can be no dry run.
    attempt.context.store.ensure_namespace()
    try:
        attempt.plan = attempt.target.plan(attempt.rendered)
    except Refusal as refusal:
        # A part of it has been written, such as a CRD without which there could be no dry run.
        if attempt.context.record.pending == attempt.release.digest:
            raise Failure(*refusal.findings) from None
        raise
