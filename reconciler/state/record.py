"""A cluster's state, which is kept beside it in a ConfigMap."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from reconciler.findings import Finding
from reconciler.kube.ref import Ref
from reconciler.state import migrations
from reconciler.state.status import Status, Wait
from reconciler.state.stored import Model, Stored


@dataclass(frozen=True)
class Hazard:
    """What a hold is about, which is what an approval covers."""

    id: str
    # Such as a partition's name. None is for any, as format 1 approved.
    subject: str | None = None
    # The number of the last job at stake.
    newest_job: int = 0

    def is_about(self, other: "Hazard") -> bool:
        return self.id == other.id and self.subject in (None, other.subject)

    def covers(self, other: "Hazard") -> bool:
        return self.is_about(other) and (self.subject is None or other.newest_job <= self.newest_job)


class Approval(Model):
    revision: str
    # With the same inputs, a push for another cluster does not end the approval.
    inputs: str = ""
    hazards: list[Hazard] = Field(default_factory=list)


class Failed(Model):
    """A change that was rolled back."""

    revision: str = ""
    inputs: str = ""
    findings: list[Finding] = Field(default_factory=list)


class Progress(Model):
    """How far a change had come when it last got further."""

    release: str
    steps_left: int
    left: int
    wait: Wait


class Record(Stored):
    FORMAT: ClassVar = 2
    MIGRATIONS: ClassVar = {1: migrations.record_from_1}

    # Its owner: the repository, branch and path that it follows. And its folder there.
    source: str = ""
    folder: str = ""
    status: Status | None = None
    history: list[Status] = Field(default_factory=list)
    # Every object that may exist because of us. It is added to before the write.
    inventory: list[Ref]
    # Digests of releases: being written; loaded by Slurm; and seen to work in full.
    pending: str | None
    active: str | None
    good: str | None
    # Of the active release, for the guards to go by if its stored copy is lost.
    target: str = ""
    sunk: str = ""
    # Whether a cluster was there before the first write, and so may have jobs with no release active.
    adopted: bool = False
    # Partitions that are closed to new jobs for the moment, each with the state to give back.
    fenced: dict[str, str] = Field(default_factory=dict)
    # The holds that the status shows, and the held commit's inputs: a digest of what its pass read.
    held: list[Hazard] = Field(default_factory=list)
    held_inputs: str = ""
    approval: Approval | None = None
    failed: Failed | None = None
    progress: Progress | None = None

    @classmethod
    def empty(cls) -> "Record":
        """These four have no default: a record that had lost them would pass for a cluster with no jobs."""
        return cls(inventory=[], pending=None, active=None, good=None)

    def has_loaded(self, release: str) -> bool:
        """Whether Slurm runs that release, and no other is on its way."""
        return self.active == release and self.pending is None

    def rests_on(self, release: str) -> bool:
        return self.has_loaded(release) and self.good == release

    @property
    def approved(self) -> list[Hazard]:
        return self.approval.hazards if self.approval else []
