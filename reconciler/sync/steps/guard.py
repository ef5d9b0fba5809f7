"""Ask the guards, and let no job slip in between their look and the write. Nothing else holds a change."""

from reconciler.guards.change import Change
from reconciler.guards.decide import decide
from reconciler.guards.hold import Hold
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.sync import fence
from reconciler.sync.context import Attempt
from reconciler.sync.look import change_of, snapshot_of, with_queue
from reconciler.targets.base import Target


class Held(Exception):
    """The change is valid, but would cost jobs or data."""

    def __init__(self, release: str, holds: list[Hold]) -> None:
        super().__init__(holds[0].finding.message)
        self.release, self.holds, self.findings = release, holds, [each.finding for each in holds]


def guard(attempt: Attempt) -> None:
    change = change_of(attempt)
    if change.reconfigures or change.removal or any(each.is_needed for each in change.writes):
        ask_guards(attempt, change, attempt.target_of(change.known_before))


def ask_guards(attempt: Attempt, change: Change, observed: Target) -> None:
    """`observed` is the target whose Slurm has the jobs at stake."""
    context = attempt.context
    snapshot = snapshot_of(attempt, change, observed)
    # With the queue unread, each rule that cares about the change says so, and what it needs closed.
    if concerns := decide(change, snapshot):
        holds = _standing(attempt, change, with_queue(snapshot, observed))
        controller = observed.controller() if (at_stake := _at_stake(concerns, snapshot)) else None
        if not _stopping(attempt, holds) and controller and fence.close(context, controller, at_stake):
            holds = _standing(attempt, change, with_queue(snapshot, observed))
        if stopping := _stopping(attempt, holds):
            before = change.known_before
            fence.lift(context, controller, before.rendered if before else None)
            raise Held(attempt.release.digest, stopping)
        if holds:
            return
    is_seen = observed is attempt.target and not isinstance(snapshot.partitions, Unknown)
    attempt.may_reconfigure = change.reconfigures and is_seen


def _standing(attempt: Attempt, change: Change, snapshot: Snapshot) -> list[Hold]:
    """An approval is for the commit, and not for going back from it."""
    return decide(change, snapshot, () if attempt.goes_back else attempt.context.record.approved)


def _stopping(attempt: Attempt, holds: list[Hold]) -> list[Hold]:
    """A change that is half written has passed once, and may itself be why Slurm can't be asked.

    Its writes go on, but it gets no leave to reconfigure until Slurm has answered.
    """
    has_passed = attempt.context.record.pending == attempt.release.digest
    return [each for each in holds if not (has_passed and each.is_blind)]


def _at_stake(concerns: list[Hold], snapshot: Snapshot) -> dict[str, str]:
    """The state of each partition in which a job submitted from now on could be lost."""
    live = {} if isinstance(snapshot.partitions, Unknown) else snapshot.partitions
    return {name: live[name]["State"] for name in live if any(each.closes(name) for each in concerns)}
