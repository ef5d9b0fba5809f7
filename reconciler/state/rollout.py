"""What a cluster's record keeps for a staged rollout: where it stands, and what it has proved for others."""

from typing import Literal

from pydantic import Field

from reconciler.spec.windows import Window
from reconciler.state.stored import Model


class Position(Model):
    """A commit of the branch, and the later ones that have gone ahead of those that wait."""

    revision: str
    ahead: list[str] = Field(default_factory=list)
    # False where the cluster is new or the branch was rewritten. All of that commit is then a change.
    is_reached: bool = True


class Run(Model):
    """One spec that has been Live."""

    position: Position
    # Digests of its entries: as it ran, and at that commit with nothing ahead.
    spec: str
    base: str
    # More than one, since a release follows the topology.
    releases: list[str] = Field(default_factory=list)
    # On a clock that runs only while a daemon sees the cluster well, so that no other clock can end a soak.
    start: float = 0.0
    end: float = 0.0
    # Whether a job has started on it, if it bears on that.
    is_proved: bool = False
    # A digest of the smoke script, if there is one, and how that has done.
    script: str = ""
    smoke: Literal["due", "passed", "failed"] = "due"
    # A later commit went back to a run before this one.
    is_withdrawn: bool = False

    @property
    def has_passed(self) -> bool:
        return self.is_proved and (not self.script or self.smoke == "passed")


class SmokeJob(Model):
    id: str
    # Of the run that it speaks for. Empty if a change was written while it was queued.
    spec: str
    script: str
    # A change was written as it ran, which may be why it fails.
    is_disturbed: bool = False


class LetBy(Model):
    revision: str
    by: str


class Rollout(Model):
    # As last read, for as long as the head's cluster.yaml has an error.
    after: list[str] = Field(default_factory=list)
    soak: int = 0
    windows: list[Window] = Field(default_factory=list)
    # None while that is the last commit at which it was Live.
    position: Position | None = None
    let_by: LetBy | None = None
    # The commits that were found to need a window, each with what it restarts. Later ones may go ahead.
    deferred: dict[str, str] = Field(default_factory=dict)

    # Oldest first; and one that is written and has yet to work in full.
    runs: list[Run] = Field(default_factory=list)
    written: Run | None = None
    job: SmokeJob | None = None
    # How the last run's smoke job has failed, or what it waits for.
    smoke_note: str = ""
    # Digests of the entries that were rolled back here or have failed the smoke job, and not passed since.
    failed: list[str] = Field(default_factory=list)

    @property
    def has_failed_smoke(self) -> bool:
        return bool(self.runs) and self.runs[-1].smoke == "failed"

    def fall_back_to(self, release: str) -> None:
        """What came after that release has turned out bad, and proves nothing."""
        while self.runs and release not in self.runs[-1].releases:
            self.runs.pop()

    def note_alias(self, release: str, alias: str) -> None:
        for run in (*self.runs, *filter(None, [self.written])):
            if release in run.releases and alias not in run.releases:
                run.releases = [release, alias]
