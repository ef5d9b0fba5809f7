"""What a scratch Slurm has made of a commit, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reconciler.findings import Finding, Origin
from reconciler.slurm.queue import Job

IF_TRIAL_FAILS = (
    "Change the line. If Slurm is meant to refuse such a job, name a script that it accepts as `trial` in "
    "cluster.yaml, or accept this with `slurmcd approve`."
)

HarmKind = Literal["state", "lost", "preempted", "stranded", "reservation", "license"]


@dataclass(frozen=True, kw_only=True)
class Harm:
    """What the replay saw with the commit's files, and not with today's."""

    kind: HarmKind
    # The line that brings it about.
    at: Origin
    # Slurm's own.
    words: str
    # The name of a reservation or a licence.
    name: str = ""
    jobs: Sequence[Job] = ()


@dataclass(frozen=True)
class Fault:
    """Why no new job would work."""

    finding: Finding
    # What it is about, in words that stay the same from one trial to the next.
    subject: str
