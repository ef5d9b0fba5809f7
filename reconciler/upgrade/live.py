"""What a run in the lab saw. The lab itself is in `conformance`, which offers it through an entry point."""

from collections.abc import Callable
from dataclasses import dataclass, field

from reconciler.upgrade.rehearsal import Rehearsal

ENTRY_POINTS = "slurmcd.rehearsals"
CAVEAT = "SUNK's operator is not public, so this ran SUNK's documented rules on slurmcd's native target."


@dataclass
class LiveRun:
    slurm_before: str = ""
    slurm_after: str = ""
    # What the lab's cluster lacks of the real one.
    scaled_down: list[str] = field(default_factory=list)
    # The daemon's verdict on the upgrade's commit, and its reasons if that is not Live.
    state: str = ""
    reasons: list[str] = field(default_factory=list)
    restarted: list[str] = field(default_factory=list)
    untouched: list[str] = field(default_factory=list)
    # Each has an id, its state before, during and after the upgrade, and whether it survived.
    jobs: list[dict[str, str | bool]] = field(default_factory=list)
    # Each has a subject, and its live value before and after.
    differences: list[dict[str, str]] = field(default_factory=list)
    # Which of "replay" and "trial" the daemon ran on the upgrade's commit before it wrote anything.
    tried: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.state == "Live" and bool(self.jobs) and all(job["survived"] for job in self.jobs)


# Takes the Slurm releases of the images before and after.
LiveRunner = Callable[[Rehearsal, str, str], LiveRun]
