"""What a target makes of a spec."""

from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Finding, Origin
from reconciler.render.labels import NAME
from reconciler.slurm.files import SlurmFiles

Object = dict[str, Any]
# The key in `details` for what differs at each rendering, and so is no part of a release's digest.
VOLATILE = "volatile"
# Kubernetes' limit, less room for the files' names or an index of them.
MAX_CONFIG_MAP_BYTES = 1000 * 1024


@dataclass(frozen=True, kw_only=True)
class WorkerSet:
    name: str
    image: str
    # What its nodes give to `slurmd -Z --conf`.
    conf: str
    origin: Origin | None = None
    # The spec of its pods, whose main container is "slurmd". Preflight's scratch pod is modelled on it.
    pod: Object = field(default_factory=dict)
    # None where that is someone else's to say.
    replicas: int | None = None
    # Its "cpu" and its "memory" in MiB, where the image sets aside all that the machine has beyond them.
    usable: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Rendered:
    # Kubernetes objects, in the order in which they are applied.
    objects: list[Object]
    # What Slurm will read.
    files: SlurmFiles
    # None where there is no slurmctld to rehearse the files on.
    controller_image: str | None = None
    # The spec of the controller's pod, whose main container is "slurmctld".
    controller_pod: Object = field(default_factory=dict)
    workers: list[WorkerSet] = field(default_factory=list)
    # Whatever else the target needs to make this active, as JSON: it is stored, for rollback.
    details: dict[str, Any] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # The values behind an object, by (kind, name), so that the API server's refusal gets a line.
    origins: dict[tuple[str, str], Origin] = field(default_factory=dict)

    @property
    def accounting_image(self) -> str | None:
        """That of a slurmdbd among the objects: in one of Slinky's resources, or in a StatefulSet of ours."""
        for each in self.objects if self.controller_image else ():
            if each["kind"] == "Accounting" and "image" in each.get("spec", {}).get("slurmdbd", {}):
                return str(each["spec"]["slurmdbd"]["image"])
            if each["kind"] == "StatefulSet" and each["metadata"]["labels"].get(NAME) == "slurmdbd":
                return str(each["spec"]["template"]["spec"]["containers"][0]["image"])
        return None
