"""Open the partitions that were closed for the guards."""

from reconciler.sync import fence
from reconciler.sync.context import Attempt


def reopen(attempt: Attempt) -> None:
    """Those of an earlier target's cluster stay closed, if it is about to be deleted."""
    context = attempt.context
    if not context.record.fenced:
        return
    good = context.release(context.record.good)
    if good is None or attempt.target_of(good) is attempt.target:
        fence.lift(context, attempt.target.controller(), attempt.rendered)
    elif not good.rendered.objects:
        fence.lift(context, attempt.target_of(good).controller(), good.rendered)
