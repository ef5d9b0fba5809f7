"""Ask the guards, and let no job slip in between their look and the write. Nothing else holds a change."""

from dataclasses import replace

from reconciler.cluster.controller import Controller
from reconciler.cluster.stops import Waiting
from reconciler.guards.change import Change
from reconciler.guards.decide import cautions, decide, may_finish_blind
from reconciler.guards.hold import Held, Hold
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.sync import fence
from reconciler.sync.context import Attempt
from reconciler.sync.look import change_of, snapshot_of, with_queue
from reconciler.sync.steps.judge import judge
from reconciler.targets.base import Target


def guard(attempt: Attempt) -> None:
    change = change_of(attempt)
    if change.reconfigures or change.removal or any(each.is_needed for each in change.writes):
        ask_guards(attempt, change, attempt.target_of(change.known_before))
    attempt.context.memory.verdict = None
    if attempt.is_verdict_old:
        attempt.is_verdict_old = False
        judge(attempt)
        guard(attempt)


def ask_guards(attempt: Attempt, change: Change, observed: Target) -> None:
    """`observed` is the target whose Slurm has the jobs at stake."""
    context = attempt.context
    snapshot = snapshot_of(attempt, change, observed)
    # With the queue unread, each rule that cares about the change says so, and what it needs closed.
    if concerns := decide(change, snapshot):
        snapshot = with_queue(snapshot, change, observed)
        holds = _standing(attempt, change, snapshot)
        controller = observed.controller() if (at_stake := _at_stake(concerns, snapshot)) else None
        if not holds and controller and fence.close(context, controller, at_stake):
            snapshot = with_queue(snapshot, change, observed)
            holds = _standing(attempt, change, snapshot)
        if holds:
            _stop(attempt, change, snapshot, holds, controller)
            return
    known = attempt.release.warnings
    new = [each for each in cautions(change, snapshot) if each not in known]
    attempt.release = replace(attempt.release, warnings=[*known, *new])
    is_seen = observed is attempt.target and not isinstance(snapshot.partitions, Unknown)
    attempt.may_reconfigure = change.reconfigures and is_seen


def _standing(attempt: Attempt, change: Change, snapshot: Snapshot) -> list[Hold]:
    """An approval is for the commit, and not for going back from it."""
    return decide(change, snapshot, () if attempt.goes_back else attempt.context.record.approved)


def _stop(
    attempt: Attempt, change: Change, snapshot: Snapshot, holds: list[Hold], controller: Controller | None
) -> None:
    """Returns only for a half-written change that may go on. It reconfigures nothing until Slurm answers."""
    context, before = attempt.context, change.known_before
    if context.record.pending != attempt.release.digest or not all(each.is_blind for each in holds):
        fence.lift(context, controller, before.rendered if before else None)
        raise Held(attempt.release.digest, holds)
    if not may_finish_blind(snapshot):
        raise Waiting("Slurm to list its jobs, to see that none is at risk")


def _at_stake(concerns: list[Hold], snapshot: Snapshot) -> dict[str, str]:
    """The state of each partition in which a job submitted from now on could be lost."""
    live = {} if isinstance(snapshot.partitions, Unknown) else snapshot.partitions
    return {name: live[name]["State"] for name in live if any(each.closes(name) for each in concerns)}
