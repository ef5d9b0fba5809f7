"""What a commit's status should say, from what is known of the fleet."""

from collections import Counter
from dataclasses import dataclass, field

from reconciler.daemon.status_cache import Overview
from reconciler.findings import errors_in
from reconciler.git.hosts.host import Verdict
from reconciler.state.status import State, Status

_WELL = (State.LIVE, State.APPLYING, State.WAITING, State.SUSPENDED)


def summary(status: Status) -> str:
    """One line, with the file and line first, since a service may cut it short."""
    errors = errors_in(status.findings)
    cause = f"{errors[0].file}:{errors[0].line}: {errors[0].message}" if errors else status.message
    return " ".join(f"{status.name} is {status.state}{': ' if cause else '.'}{cause}".split())


def verdict_on(fleet: Overview) -> Verdict:
    """One for the whole fleet: a status for each of 200 clusters would meet GitHub's rate limit."""
    waiting = [status for status in fleet.clusters if _waits(status)]
    reached = [status for status in fleet.clusters if not _waits(status)]
    states = Counter(status.state for status in reached)
    if failed := [status for status in reached if status.state not in _WELL]:
        first = min(failed, key=lambda status: status.name not in fleet.were_live)
        return Verdict(fleet.revision, "failure", summary(first) + _and_more(failed))
    if not fleet.clusters:
        return Verdict(fleet.revision, "failure", "The commit holds no cluster.")
    if states[State.APPLYING]:
        return Verdict(fleet.revision, "pending", "Applying.")
    suspended = f", {states[State.SUSPENDED]} suspended" if states[State.SUSPENDED] else ""
    live = f"Live in {states[State.LIVE]} of {len(fleet.clusters)} clusters{suspended}"
    if waiting:
        names = {status.name for status in waiting}
        # The one at the front of the line has the cause, and the others only wait for it.
        first = min(waiting, key=lambda status: bool(status.gate and status.gate.upstream in names))
        reason = first.gate.reason if first.gate else "its turn"
        description = f"{live}; {first.name} waits for {reason}{_and_more(waiting)}."
        return Verdict(fleet.revision, "pending", description)
    return Verdict(fleet.revision, "success" if states[State.LIVE] else "pending", f"{live}.")


def only_waits(fleet: Overview) -> bool:
    """Whether gates are all that keeps the head from success."""
    rest = [status for status in fleet.clusters if not _waits(status)]
    is_rest_done = all(status.state in (State.LIVE, State.SUSPENDED) for status in rest)
    return is_rest_done and len(rest) < len(fleet.clusters)


@dataclass
class CommitAtGate:
    """A commit that was waiting when a newer one came. It is still on its way, so its status is kept up."""

    revision: str
    # The clusters that it has yet to reach. With none left, there is no more to say of it.
    awaited: set[str]
    # The heads that have come since.
    later: set[str] = field(default_factory=set)

    @classmethod
    def at_head_of(cls, fleet: Overview) -> "CommitAtGate":
        return cls(fleet.revision, {status.name for status in fleet.clusters if _waits(status)})

    def follow(self, fleet: Overview) -> Verdict:
        self.later.add(fleet.revision)
        taken = {self.revision, *self.later}
        left = [each for each in fleet.clusters if each.name in self.awaited and not _is_past(each, taken)]
        self.awaited = {status.name for status in left}
        for status in left:
            if status.state not in _WELL and status.desired_revision == self.revision:
                if status.state is State.ROLLED_BACK:  # A hold or an outage may still end well.
                    self.awaited.clear()
                return Verdict(self.revision, "failure", summary(status))
        if left:
            description = f"On its way to {left[0].name}{_and_more(left)}, ahead of newer commits."
            return Verdict(self.revision, "pending", description)
        return Verdict(self.revision, "success", "Rolled out, alone or with newer commits.")


def _is_past(status: Status, revisions: set[str]) -> bool:
    """Whether it runs the head or one of those, or takes no commits at all."""
    is_at_head = status.state is State.LIVE and not _waits(status)
    has_one = status.live_revision in revisions and status.state is not State.APPLYING
    return is_at_head or has_one or status.state is State.SUSPENDED


def _waits(status: Status) -> bool:
    """Then it has not taken the head, and its state may be that of an earlier commit."""
    return status.state is State.WAITING or (status.gate is not None and status.state is not State.SUSPENDED)


def _and_more(statuses: list[Status]) -> str:
    return f" (and {len(statuses) - 1} more)" if len(statuses) > 1 else ""
