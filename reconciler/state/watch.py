"""What is kept of a change that bears on how jobs start or end, until real jobs have shown that it works."""

from typing import Literal

from pydantic import Field

from reconciler.findings import Origin
from reconciler.state.stored import Model

# Slurm names these when it drains a node, and they may treat a user's job otherwise than a probe.
SCRIPTS = ("prolog", "epilog")


class Try(Model):
    """A node that is running a probe, or has been opened to users' jobs."""

    since: int
    # The probe's id.
    job: str = ""


class Doubt(Model):
    node: str
    since: int
    # Whether a probe has passed there, so that the node is not sick.
    is_well: bool = False


class Undo(Model):
    """What a bad change has drained or held, to be put back once its files are gone."""

    # Its write, and when its files were first seen to be gone.
    since: int
    began: int = 0
    # Slurm's reasons, by node. One that registers rightly again keeps its drain, but not the sign of why.
    drained: dict[str, str] = Field(default_factory=dict)
    # From then on, as a list of hosts: those still in one of its scripts, or yet to register again.
    lagging: str = ""


class Excuse(Model):
    """A change that is made again, since the probe fails on the files from before it too."""

    inputs: str
    # Where it does, with Slurm's words; and the sets in which that is more than one node.
    failed: dict[str, str]
    sets: list[str]


class Earlier(Model):
    """An earlier change to a script, and the release and the commit from before that."""

    at: Origin
    fallback: str
    fallback_revision: str


class Watch(Model):
    """Times are in seconds since 1970, by the controller's clock. Node sets are by name."""

    # "trying": the change is being written, or is loaded. "failed": it is being rolled back.
    # "control": it has been, and the probe is run on the files from before it.
    phase: Literal["trying", "failed", "control"] = "trying"
    # The release to go back to, even once the change is Live, and the commit that made it.
    fallback: str
    fallback_revision: str
    # Whether later commits have come, which going back would undo too.
    is_overtaken: bool = False
    # The lines that may be to blame, by the key, or the file and its keys, that each changes.
    suspects: dict[str, Origin] = Field(default_factory=dict)
    # By "prolog" or "epilog": one that a probe has passed, and that no user's job had met before this change.
    earlier: dict[str, Earlier] = Field(default_factory=dict)
    excuse: Excuse | None = None

    # Before the write; when Slurm was seen to have the files; when they were found bad, and then gone; and
    # the watch's end.
    since: int
    loaded_at: int = 0
    failed_at: int = 0
    undone_at: int = 0
    until: int = 0
    # Of an earlier change that this one replaces.
    undo: Undo | None = None
    # The nodes that someone else has taken out of service, with their reasons, which Slurm may overwrite.
    closed: dict[str, str] = Field(default_factory=dict)

    # The sets in which no job has yet been seen to start.
    unproved: list[str] = Field(default_factory=list)
    # Those in which no probe has passed. A user's job may have started there, but need not have had a step.
    unprobed: list[str] = Field(default_factory=list)
    # The sets whose pods it replaces; those in which a new pod has come into service; and whether all have.
    rolls: list[str] = Field(default_factory=list)
    renewed: list[str] = Field(default_factory=list)
    has_rolled: bool = False
    # Nodes that no job wanted before the write, so that a probe there is ahead of none.
    spare: list[str] = Field(default_factory=list)
    tries: dict[str, Try] = Field(default_factory=dict)
    # As lists of hosts: where a job has been seen to start well, and where one has also ended well.
    started_on: str = ""
    ended_on: str = ""
    # Which of "prolog" and "epilog" a user's job has passed.
    served: list[str] = Field(default_factory=list)
    # Where one has not, with Slurm's words.
    failed: dict[str, str] = Field(default_factory=dict)
    # A node that the first user's job to meet a changed script has drained, while it is being probed.
    doubt: Doubt | None = None
    # Failed nodes whose drain is lifted for now, so that not every node is drained at once.
    lent: list[str] = Field(default_factory=list)
    # A user's job has failed in a way that may be its own fault.
    is_wary: bool = False
    # Its owner and account, if it was among the first under a changed prolog. Probes then run as that user.
    probe_as: tuple[str, str] | None = None

    # Why Slurm takes no probe, by set; and why it would not make the gate.
    refused: dict[str, str] = Field(default_factory=dict)
    ungated: str = ""

    @property
    def is_rolling(self) -> bool:
        return bool(self.rolls) and not self.has_rolled

    @property
    def untried_scripts(self) -> set[str]:
        """The kinds that have changed, and that no user's job has passed since."""
        changed = {kind for kind in SCRIPTS for name in (*self.suspects, *self.earlier) if kind in name}
        return changed - {*self.served}

    @property
    def fallbacks(self) -> set[str]:
        return {self.fallback, *(each.fallback for each in self.earlier.values())}
