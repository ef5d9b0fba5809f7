"""What a pass comes to, and when the next one is due."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reconciler.findings import Finding, Origin, Trouble, error, errors_in
from reconciler.state.status import State, Status, seconds_since
from reconciler.sync.context import Context
from reconciler.sync.report import report, status_of

# Seconds until the next look, in the states that may end by themselves.
AGAIN_IN = {State.HELD: 3.0, State.DEGRADED: 5.0}


@dataclass(frozen=True)
class Outcome:
    # None when the cluster is gone.
    status: Status | None
    again_in: float | None = None
    # Nothing more is going to happen soon without someone's help.
    settled: bool = True
    # False if the cluster's record does not have this status.
    is_recorded: bool = True
    # Other clusters that need a pass for it, such as those that wait for this one.
    wakes: Sequence[str] = ()

    def within(self, seconds: float) -> "Outcome":
        """With the next pass due by then at the latest."""
        is_sooner = seconds < (math.inf if self.again_in is None else self.again_in)
        return replace(self, again_in=seconds) if is_sooner else self


def waiting(
    context: Context, state: State, findings: Sequence[Finding] = (), lead: str = "Waiting for"
) -> Outcome:
    """For the wait that `within_deadline` has just noted."""
    wait = context.wait
    assert wait
    end = (
        f"It has until {wait.deadline} to get further." if wait.deadline else "Jobs get as long as they need."
    )
    status = report(context, state, findings, f"{lead} {wait.reason}. {end}", wait=wait)
    waited = seconds_since(status.since)
    again_in = min(max(waited / 20, 0.3), 5)
    return Outcome(status, again_in, settled=state is State.DEGRADED and waited > 60)


def degraded(context: Context, findings: list[Finding], message: str = "") -> Outcome:
    try:
        return Outcome(report(context, State.DEGRADED, findings, message), AGAIN_IN[State.DEGRADED])
    except Trouble:
        status = status_of(context, State.DEGRADED, errors_in(findings), message)
        return Outcome(status, AGAIN_IN[State.DEGRADED], is_recorded=False)


def finding_for(cause: Exception, at: Origin) -> Finding:
    """For what stopped a pass through no fault of the commit."""
    if isinstance(cause, Trouble):
        return cause.finding(at)
    # Its text could quote a secret in a form that no pattern knows.
    message = f"slurmcd failed: {type(cause).__name__}."
    return error("internal-error", at, message, "This is a bug in slurmcd; its log has the traceback.")
