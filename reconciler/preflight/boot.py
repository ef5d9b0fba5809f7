"""Boot a candidate's files on a scratch slurmctld and slurmd, and say what stopped them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.findings import Finding, Origin, Trouble
from reconciler.shell import Shell
from reconciler.slurm.files import SlurmFiles


@dataclass(frozen=True)
class Worker:
    """A shell in one worker image, and the node sets that run that image."""

    shell: Shell
    # By name: the text for `slurmd -Z --conf`, and where the user defined the set.
    node_sets: Mapping[str, tuple[str, Origin]]


@dataclass(frozen=True)
class Verdict:
    findings: list[Finding]
    # What a live controller with these files must show. Empty if the scratch controller did not boot.
    shown: dict[str, str] = field(default_factory=dict)
    partitions: dict[str, dict[str, str]] = field(default_factory=dict)


def preflight(
    files: SlurmFiles,
    *,
    controller: Shell,
    workers: Sequence[Worker],
    fallback: Origin,
    unseen: Sequence[str] = (),
) -> Verdict:
    """`unseen` lists the directories that live pods mount and the scratch containers do not."""
    raise Trouble("The preflight can't boot Slurm yet.")
