"""What is kept of a change that bears on how jobs start or end, until real jobs have shown that it works."""

from typing import Literal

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

    # "trying": the change is being written, or is loaded. "failed": it is being rolled back.
    # "control": it has been, and the probe is run on the files from before it.
    phase: Literal["trying", "failed", "control"] = "trying"
    # The release to go back to, even once the change is Live, and the commit that made it.
    fallback: str
    fallback_revision: str
    # Whether later commits have come, which going back would undo too.
    is_overtaken: bool = False
    # The lines that may be to blame, by the key or the file that each changes.
    suspects: dict[str, Origin] = Field(default_factory=dict)

    # Before the write; when Slurm was seen to have the files; when they were found bad; and the watch's end.
    since: int
    loaded_at: int = 0
    failed_at: int = 0
    until: int = 0
    # What an earlier change has drained or held since this time is to be undone, once this one is loaded.
    undo_since: int = 0

    # The sets in which no job has yet been seen to start.
    unproved: list[str] = Field(default_factory=list)
    # Those in which no probe has passed. A user's job may have started there, but need not have had a step.
    unprobed: list[str] = Field(default_factory=list)
    # The sets whose pods it replaces, and whether those have been probed since.
    rolls: list[str] = Field(default_factory=list)
    has_rolled: bool = False
    # Nodes that no job wanted before the write, so that a probe there is ahead of none.
    spare: list[str] = Field(default_factory=list)
    tries: dict[str, Try] = Field(default_factory=dict)
    # As lists of hosts: where a job has been seen to start well, and where one has also ended well.
    started_on: str = ""
    ended_on: str = ""
    # Where one has not, with Slurm's words.
    failed: dict[str, str] = Field(default_factory=dict)
    # Failed nodes whose drain is lifted for now, so that not every node is drained at once.
    lent: list[str] = Field(default_factory=list)
    # A user's job has failed in a way that may be its own fault.
    is_wary: bool = False

    # Why Slurm takes no probe, by set; and why it would not make the gate.
    refused: dict[str, str] = Field(default_factory=dict)
    ungated: str = ""
