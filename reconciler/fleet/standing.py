"""What a cluster's last pass means for those that come after it."""

from collections.abc import Sequence

from reconciler.fleet.desired import History
from reconciler.fleet.timeline import Timeline
from reconciler.redaction import is_secret_key
from reconciler.rollout.proof import PATIENCE, Upstream
from reconciler.rollout.runs import complaint_about
from reconciler.state.rollout import Rollout
from reconciler.state.status import State, Status
from reconciler.sync.context import Context

_MOST_FAILED = 500


def as_upstream(status: Status, rollout: Rollout) -> Upstream:
    state, gate = status.state, status.gate
    obstacles = {
        State.SUSPENDED: "is suspended",
        State.DEGRADED: f"is Degraded: {status.message.rstrip('.')}",
    }
    delays = {
        State.APPLYING: "is applying it",
        State.HELD: f"holds a change: {status.message.rstrip('.')}",
        State.REJECTED: f"has rejected a change: {status.message.rstrip('.')}",
        State.ROLLED_BACK: f"has rolled back a change: {status.message.rstrip('.')}",
    }
    is_stopped = state in (State.REJECTED, State.ROLLED_BACK) and status.desired_revision != ""
    # Its nodes come and go while a change is applied, which says nothing against the runs before it.
    is_changing = state is State.APPLYING
    return Upstream(
        name=status.name,
        runs=[each.model_copy(deep=True) for each in rollout.runs],
        failed=[*rollout.failed],
        smoke_note=rollout.smoke_note,
        obstacle=obstacles.get(state) or ("" if is_changing else complaint_about(status.health)),
        delay=f"waits for {gate.reason}"
        if gate and state is not State.REJECTED
        else delays.get(state, Upstream.delay),
        is_stopped=gate.is_blocked if gate and state is not State.REJECTED else is_stopped,
    )


def gist(upstream: Upstream | None, soaks: Sequence[int]) -> object:
    """What could change a follower's choice or its message. The clock counts only as it ends a soak."""
    if upstream is None:
        return None
    now, marks = (
        max((run.end for run in upstream.runs), default=0),
        {*soaks, *(PATIENCE * each for each in soaks)},
    )
    runs = [
        (run.spec, run.is_proved, run.script, run.smoke, [now - run.start >= mark for mark in marks])
        for run in upstream.runs
    ]
    return runs, upstream.failed, upstream.smoke_note, upstream.obstacle, upstream.delay, upstream.is_stopped


def note_failures(context: Context, status: Status, history: History, timeline: Timeline) -> None:
    """So that what has failed here is known again, should it be committed for a later cluster alone."""
    rollout = context.record.rollout
    runs = [each for each in rollout.runs if not each.position.ahead]
    good = next((each for each in reversed(runs) if each.has_passed), None)
    bad = context.course.run if status.state is State.ROLLED_BACK else None
    bad = bad or next((each for each in runs[-1:] if each.smoke == "failed"), None)
    seen = (good.spec if good else None, bad.spec if bad else None)
    if good is None or seen == context.memory.failures_seen or not (bad or rollout.failed):
        return
    if all(history.since(each.position.revision) is not None for each in (good, bad) if each):
        proved = {*timeline.entries(history, good.position.revision).values()}
        tried = timeline.entries(history, bad.position.revision) if bad else {}
        # The record is no Secret, and a short password could be guessed from its digest.
        failed = [*rollout.failed, *(entry for key, entry in tried.items() if not is_secret_key(key))]
        rollout.failed = [each for each in dict.fromkeys(failed) if each not in proved][-_MOST_FAILED:]
        context.save()
    context.memory.failures_seen = seen
