"""What is kept of a change that bears on how jobs start or end, until real jobs have shown that it works."""

from pydantic import Field

from reconciler.findings import Origin
from reconciler.state.stored import Model


class Try(Model):
    """A node that is running a probe, or has been opened to users' jobs."""

    since: int
    # The probe's id.
    job: str = ""


class Watch(Model):
    """Times are in seconds since 1970, by the controller's clock. Node sets are by name."""

    # The release to go back to, even once the change is Live, and the commit that made it.
    fallback: str
    fallback_revision: str
    # The lines that may be to blame, by the key or the file that each changes.
    suspects: dict[str, Origin] = Field(default_factory=dict)
    # Before the write; when Slurm was seen to have the files; and when the watch is over.
    since: int
    loaded_at: int = 0
    until: int = 0
    # The sets in which no job has yet been seen to start, and those to try again once they have rolled.
    unproved: list[str] = Field(default_factory=list)
    rolling: list[str] = Field(default_factory=list)
    # Nodes that no job wanted before the write, so that a probe there is ahead of none.
    spare: list[str] = Field(default_factory=list)
    tries: dict[str, Try] = Field(default_factory=dict)
    # The nodes on which a probe has worked, and those on which a job has not, with Slurm's words.
    passed: list[str] = Field(default_factory=list)
    failed: dict[str, str] = Field(default_factory=dict)
    # Failed nodes whose drain is lifted for now, so that not every node is drained at once.
    lent: list[str] = Field(default_factory=list)
    # Why Slurm takes no probe, by set.
    refused: dict[str, str] = Field(default_factory=dict)
    # Why it would not make the gate, the last time that it would not.
    ungated: str = ""
    # A user's job has failed in a way that may be its own fault.
    is_wary: bool = False
    # What scripts have drained or held since this time is to be undone, once other files are loaded.
    undo_since: int = 0
    # The change has been rolled back, and the probe is now run on the files from before it.
    is_control: bool = False
