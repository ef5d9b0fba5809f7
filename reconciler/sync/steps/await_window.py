"""Outside the cluster's windows, a commit that restarts or rolls something waits, whole."""

import time
from datetime import datetime

from reconciler.cluster.stops import Waiting
from reconciler.findings import first_few
from reconciler.rollout.runs import past_of
from reconciler.spec.windows import next_opening
from reconciler.state.record import OUTSIDE_WINDOW
from reconciler.sync.context import Attempt


def await_window(attempt: Attempt) -> None:
    is_begun = attempt.context.record.pending == attempt.release.digest
    if attempt.plan.restarts and not is_begun and closed_until(attempt):
        what = [
            each.partition(";")[0].removesuffix(", each worker once it has drained")
            for each in attempt.plan.restarts
        ]
        raise Waiting(first_few(what, 3), for_window=True)


def closed_until(attempt: Attempt) -> datetime | None:
    """None if pods may be replaced now. A rollback never waits, nor does a cluster that has never run."""
    record, run = attempt.context.record, attempt.context.course.run
    if attempt.goes_back:
        is_rollback = record.failed is not None
    else:
        is_rollback = (
            run is not None and run.spec in past_of(record.rollout) and not _is_the_last(attempt, run.spec)
        )
    is_first = bool(record.inventory) and not (record.good or record.adopted)
    if is_rollback or is_first or attempt.release.digest == record.good or OUTSIDE_WINDOW in record.approved:
        return None
    return next_opening(record.rollout.windows, time.time())


def _is_the_last(attempt: Attempt, spec: str) -> bool:
    """The same files may give other pods, as by a new chart or ConfigMap. That is no way back."""
    record = attempt.context.record
    return record.rollout.runs[-1].spec == spec and record.active == record.good
