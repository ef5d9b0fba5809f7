"""What a pass comes to when its branch's head waits: for the clusters before it, or for a window."""

import time

from reconciler.findings import Finding
from reconciler.spec.windows import as_local, next_opening
from reconciler.state.status import Gate, State, timestamp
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


def at_the_window(context: Context, why: str) -> float:
    """Returns the seconds until it opens."""
    now, behind = time.time(), context.course.behind
    opening = next_opening(context.record.rollout.windows, now)
    context.window = Gate(
        reason=f"the window that opens on {as_local(opening)}, since {why}" if opening else "its window",
        until=timestamp(opening.timestamp() if opening else now),
        waiting=(*(behind.gate.waiting if behind and behind.gate else ()), context.revision),
    )
    return opening.timestamp() - now if opening else 0
