"""What a target makes of a spec."""

from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Finding, Origin
from reconciler.slurm.files import SlurmFiles

Object = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Rendered:
    # Kubernetes objects, in the order in which they are applied.
    objects: list[Object]
    # What Slurm will read.
    files: SlurmFiles
    findings: list[Finding] = field(default_factory=list)
    # The values behind an object, by (kind, name), so that the API server's refusal gets a line.
    origins: dict[tuple[str, str], Origin] = field(default_factory=dict)
