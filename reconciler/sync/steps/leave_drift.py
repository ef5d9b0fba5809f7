"""Report what was changed by hand, and have the later steps leave it."""

from reconciler.cluster.stops import drift
from reconciler.sync.context import Attempt
from reconciler.sync.differences import as_drift
from reconciler.sync.summary import object_drift


def leave_drift(attempt: Attempt) -> None:
    at = attempt.context.site.origin
    writes = [*attempt.plan.secrets, *attempt.plan.writes]
    attempt.warnings += [drift(at, f"{line}.") for line in object_drift(writes)]
    attempt.warnings += as_drift(attempt.drifted)
    attempt.drifted, attempt.may_shrink = [], False
