"""What an optional part of a cluster has to say when a spec is rendered. features.py lists them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any, ClassVar

from reconciler.findings import Finding
from reconciler.render.node_sets import NodeSet
from reconciler.render.rendered import Object
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

# Below /etc/slurm. Every pod that has Slurm's files runs these as root, at its start and at each delivery.
SETUP = "slurmcd/setup.d"


@cache
def script_of(package: str | None, name: str) -> SlurmFile:
    """A file in a feature's own folder."""
    return SlurmFile(resources.files(str(package)).joinpath(name).read_text(encoding="utf-8"))


def seconds_allowed(view: Effective, hook: str, wanted: int) -> int:
    """How long a Prolog or an Epilog may wait. One that outlasts its timeout has failed."""
    limits = [view.value(key) for key in (f"{hook}Timeout", "PrologEpilogTimeout")]
    return min([wanted, *(max(int(each) - 8, 0) for each in limits if each.isdecimal())])


class Feature(ABC):
    """Made only if the spec turns it on. Its constructor fills in the attributes."""

    name: ClassVar[str]

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        self.spec, self.sets, self.findings = spec, sets, findings
        # By path below /etc/slurm. They reach running pods with no restart.
        self.files: dict[str, SlurmFile] = {}
        # For slurm.conf: keys that the user can replace, and options that a list must have whoever writes it.
        self.defaults: dict[str, str] = {}
        self.options: list[tuple[str, str]] = []
        # By a key that may be repeated, such as Epilog: one of `files`, to run ahead of the user's.
        self.hooks: dict[str, str] = {}
        # Stored with the release under `name`, as JSON, for the half that acts on the live cluster.
        self.details: dict[str, Any] = {}

    @staticmethod
    @abstractmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        """What the user wrote to turn it on. SUNK's defaults alone turn nothing on."""

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        """Once slurm.conf is known, as `view`: check it, and add the files that depend on it."""
        return

    def fit(self, component: str, pod: Object) -> None:
        """Change a pod's spec. That replaces the pod, so use a file where one will do."""
        return
