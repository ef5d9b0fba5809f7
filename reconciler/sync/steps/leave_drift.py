"""Report what was changed by hand, and have the later steps leave it."""

from reconciler.cluster.stops import drift
from reconciler.findings import Finding, Origin
from reconciler.sync.context import Attempt
from reconciler.sync.summary import object_drift


def leave_drift(attempt: Attempt) -> None:
    at = attempt.context.site.origin
    attempt.warnings += [drift(at, f"{line}.") for line in object_drift(attempt.plan.writes)]
    attempt.warnings += as_warnings(attempt.drifted)
    attempt.drifted, attempt.may_shrink = [], False


def as_warnings(drifted: list[Finding]) -> list[Finding]:
    return [drift(Origin(each.file, each.line), each.message) for each in drifted]
