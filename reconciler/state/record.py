"""A cluster's state, which is kept beside it in a ConfigMap."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import Field

from reconciler.findings import Finding
from reconciler.kube.ref import Ref
from reconciler.render.rendered import Rendered
from reconciler.state import migrations
from reconciler.state.directory import Directory
from reconciler.state.rollout import Rollout
from reconciler.state.status import Status, Wait
from reconciler.state.stored import Model, Stored
from reconciler.state.watch import Excuse, Watch


@dataclass(frozen=True)
class Hazard:
    """What a hold is about, which is what an approval covers."""

    id: str
    # Such as a partition's name. None is for any, as format 1 approved.
    subject: str | None = None
    # The numbers of the jobs at stake, as runs from a first to a last.
    jobs: tuple[tuple[int, int], ...] = ()

    def is_about(self, other: "Hazard") -> bool:
        return self.id == other.id and self.subject in (None, other.subject)

    def covers(self, other: "Hazard") -> bool:
        return self.is_about(other) and all(self.covers_jobs(*run) for run in other.jobs)

    def covers_jobs(self, first: int, last: int) -> bool:
        return self.subject is None or any(start <= first and last <= end for start, end in self.jobs)


# Not a guard's, but approved like one.
OUTSIDE_WINDOW = Hazard("outside-window", "")


class Approval(Model):
    revision: str
    # With the same inputs, a push for another cluster does not end the approval.
    inputs: str = ""
    hazards: list[Hazard] = Field(default_factory=list)
    by: str = ""


class Failed(Model):
    """A change that was rolled back."""

    revision: str = ""
    inputs: str = ""
    findings: list[Finding] = Field(default_factory=list)


class Progress(Model):
    """How far a change had come when it last got further."""

    steps_left: int
    left: int
    at_least: float = 0.0
    wait: Wait


class Downed(Model):
    """A node that an admin has set DOWN, and that was drained to keep it so."""

    # With who gave it and when.
    reason: str
    # The end of its ResumeAfter, which Slurm forgets as it lifts the DOWN. 0 for none.
    until: int = 0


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
    # Digests of releases: being written; verified in Slurm; and seen to work in full.
    pending: str | None
    active: str | None
    good: str | None
    # A release that Slurm is seen to have loaded, until it or another is verified and so `active`.
    loaded: str | None = None
    # Of the active release, for the guards to go by if its stored copy is lost.
    target: str = ""
    sunk: str = ""
    # Whether a cluster was there before the first write, and so may have jobs with no release active.
    adopted: bool = False
    # Partitions that are closed to new jobs for the moment, each with the state to give back.
    fenced: dict[str, str] = Field(default_factory=dict)
    downed: dict[str, Downed] = Field(default_factory=dict)
    # Keys of assets: those seen to be there, those shown as lost, and those whose loss is accepted.
    kept: list[str] = Field(default_factory=list)
    lost: list[str] = Field(default_factory=list)
    given_up: list[str] = Field(default_factory=list)
    # The holds that the status shows, and the held commit's inputs: a digest of what its pass read.
    held: list[Hazard] = Field(default_factory=list)
    held_inputs: str = ""
    approval: Approval | None = None
    failed: Failed | None = None
    watch: Watch | None = None
    excuse: Excuse | None = None
    rollout: Rollout = Field(default_factory=Rollout)
    directory: Directory | None = None
    # The Pod scheduler's name, and its former ones while Pods that have those may have jobs.
    pod_schedulers: list[str] = Field(default_factory=list)
    # By release: one for the commit, and one for the earlier release that is looked after meanwhile.
    progress: dict[str, Progress] = Field(default_factory=dict)

    @classmethod
    def empty(cls) -> "Record":
        """These four have no default: a record that had lost them would pass for a cluster with no jobs."""
        return cls(inventory=[], pending=None, active=None, good=None)

    def has_loaded(self, release: str) -> bool:
        """Whether Slurm runs that release, and no other is on its way."""
        return self.active == release and self.pending is None

    def rests_on(self, release: str) -> bool:
        return self.has_loaded(release) and self.good == release

    def is_trying(self, release: str) -> bool:
        """Whether that release is written, in whole or part, and has yet to work in full."""
        return release in (self.pending, self.active) and release != self.good

    def unwanted_by(self, rendered: Rendered) -> list[Ref]:
        wanted = {Ref.of(each).identity for each in rendered.objects}
        return [ref for ref in self.inventory if ref.identity not in wanted]

    @property
    def approved(self) -> list[Hazard]:
        return self.approval.hazards if self.approval else []
