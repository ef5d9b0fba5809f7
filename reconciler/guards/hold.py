"""A guard's reason to hold a change."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from reconciler.findings import Finding, Origin, error
from reconciler.guards.snapshot import Unknown
from reconciler.slurm.queue import Job
from reconciler.state.record import Hazard

OR_APPROVE = "or accept the loss with `slurmcd approve`"
ONCE_GONE = f"It goes ahead once those jobs have gone. Wait for that, change the line, {OR_APPROVE}."
_UNKNOWN = "jobs-unknown"
# So that 50 holds on a long queue fit in an annotation.
_MOST_RUNS = 100

# Which partitions must take no new job between the last look and the write.
Closes = Callable[[str], bool]


def no_partition(name: str) -> bool:
    return False


def every_partition(name: str) -> bool:
    return True


@dataclass(frozen=True)
class Hold:
    finding: Finding
    # What it is about, so that approving it covers no other hold of the same rule.
    subject: str
    jobs: Collection[Job] = ()
    closes: Closes = no_partition
    # The files are at fault, whatever the queue holds. So the state is Rejected, though it can be approved.
    rejects: bool = False

    @property
    def hazard(self) -> Hazard:
        return Hazard(self.finding.id, self.subject, _runs({job.number for job in self.jobs}))

    def unapproved_jobs(self, approved: Sequence[Hazard]) -> list[Job] | None:
        """None if no approval is about this hold."""
        hazard = Hazard(self.finding.id, self.subject)
        if not (about := [each for each in approved if each.is_about(hazard)]):
            return None
        return [
            job for job in self.jobs if not any(each.covers_jobs(job.number, job.number) for each in about)
        ]

    @property
    def is_blind(self) -> bool:
        return self.finding.id == _UNKNOWN


class Held(Exception):
    """The change is valid, but would cost jobs or data."""

    def __init__(self, release: str, holds: list[Hold]) -> None:
        super().__init__(holds[0].finding.message)
        self.release, self.holds, self.findings = release, holds, [each.finding for each in holds]


def _runs(numbers: set[int]) -> tuple[tuple[int, int], ...]:
    """If there would be too many, the closest are joined."""
    gaps = [(last, first) for last, first in pairwise(sorted(numbers)) if first - last > 1]
    widest = sorted(sorted(gaps, key=lambda gap: gap[0] - gap[1])[: _MOST_RUNS - 1])
    edges = [min(numbers), *(each for gap in widest for each in gap), max(numbers)] if numbers else []
    return tuple(zip(edges[::2], edges[1::2], strict=True))


def blind(what: str, at: Origin, unknown: Unknown, closes: Closes = no_partition) -> Hold:
    """For a change that a rule cares about and can't judge. `what` finishes "This ..."."""
    message = f"This {what}, and Slurm can't be asked what that would cost. {unknown.why}"
    fix = "Bring Slurm back first. If this commit is the repair, accept the risk with `slurmcd approve`."
    return Hold(error(_UNKNOWN, at, message, fix), what, closes=closes)


def names(items: Iterable[object]) -> str:
    """A subject that is the same in any order."""
    return ", ".join(sorted(map(str, items)))
