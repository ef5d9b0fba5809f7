"""What a pass comes to when its branch's head waits: for the clusters before it, or for a window."""

import math
import time
from dataclasses import replace
from datetime import UTC, datetime

from reconciler.findings import Finding
from reconciler.spec.windows import as_local, next_opening
from reconciler.state.status import Gate, State, Status, seconds_at, timestamp
from reconciler.sync.context import Context
from reconciler.sync.report import report_on_the_way


def arrived(context: Context, findings: list[Finding]) -> tuple[State, list[Finding]]:
    """What the pass has taken is live. Returns the state to report, which is the head's."""
    rollout, course = context.record.rollout, context.course
    course.is_live = True
    if not (course.behind and course.run):
        rollout.position = None
        return State.LIVE, findings
    rollout.position = course.run.position
    is_new = not rollout.runs or rollout.runs[-1].spec != course.run.spec
    report_on_the_way(context, findings, is_new=is_new and rollout.written is not None)
    context.live_revision = course.run.position.revision
    return at_the_gate(context, findings)


def at_the_gate(context: Context, findings: list[Finding]) -> tuple[State, list[Finding]]:
    """An error in the head is told at once, however long that would have to wait."""
    behind = context.course.behind
    assert behind
    context.revision, context.commit, context.approved_by = behind.revision, behind.commit, ""
    return (State.REJECTED, [*behind.errors]) if behind.errors else (State.WAITING, findings)


def at_the_window(context: Context, why: str, findings: list[Finding]) -> tuple[State, list[Finding]]:
    """What the pass has taken needs a window, either to begin or for the rest of its roll."""
    record, behind, now = context.record, context.course.behind, time.time()
    opening = next_opening(record.rollout.windows, now) or datetime.fromtimestamp(now, UTC)
    if context.tried == record.active:
        why += ". All else of the commit is in force"
    else:
        # The next pass tries the later commits without these.
        record.rollout.deferred |= dict.fromkeys(context.course.to_defer, why)
    later = behind.gate.waiting if behind and behind.gate else ()
    waiting = tuple(dict.fromkeys([*later, context.revision]))
    context.window = replace(for_the_window(opening, why), waiting=waiting)
    return at_the_gate(context, findings) if behind else (State.WAITING, findings)


def for_the_window(opening: datetime, why: str) -> Gate:
    reason = f"the window that opens on {as_local(opening)}, since {why}"
    return Gate(reason=reason, until=timestamp(opening.timestamp()))


def until_the_window(status: Status | None) -> float:
    """In seconds."""
    gate = status.gate if status else None
    return max(seconds_at(gate.until) - time.time(), 0.1) if gate and not gate.upstream else math.inf
