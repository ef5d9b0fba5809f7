"""A guard's reason to hold a change."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from reconciler.findings import Finding, Origin, error
from reconciler.guards.snapshot import Unknown
from reconciler.slurm.queue import Job
from reconciler.state.record import Hazard

OR_APPROVE = "or accept the loss with `slurmcd approve`"
_UNKNOWN = "jobs-unknown"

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

    @property
    def hazard(self) -> Hazard:
        return Hazard(self.finding.id, self.subject, max((job.number for job in self.jobs), default=0))

    @property
    def is_blind(self) -> bool:
        return self.finding.id == _UNKNOWN


def blind(what: str, at: Origin, unknown: Unknown, closes: Closes = no_partition) -> Hold:
    """For a change that a rule cares about and can't judge. `what` finishes "This ..."."""
    message = f"This {what}, and Slurm can't be asked what that would cost. {unknown.why}"
    return Hold(error(_UNKNOWN, at, message, f"Bring Slurm back first, {OR_APPROVE}."), what, closes=closes)


def names(items: Iterable[object]) -> str:
    """A subject that is the same in any order."""
    return ", ".join(sorted(map(str, items)))
