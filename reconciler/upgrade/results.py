"""What a rule yields."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from reconciler.findings import Finding
from reconciler.spec.value import Value

# Keys and list positions, in the 8.2 layout.
KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class ValueEdit:
    """What the merged values should come to hold. With no `value`, the key goes."""

    path: KeyPath
    value: Value | None


@dataclass(frozen=True)
class FileEdit:
    """Whole lines to put before a line of a file, which need not exist yet."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Advice:
    """A finding, with the edit that keeps today's behaviour."""

    finding: Finding
    edit: ValueEdit | FileEdit


@dataclass(frozen=True)
class Difference:
    area: Literal["Slurm files", "Capabilities", "Ports", "Pods"]
    subject: str
    before: str
    after: str


@dataclass(frozen=True)
class Conversion:
    """A file in the new release's format, made from the one at `source`."""

    source: str
    name: str
    text: str


class Stage(IntEnum):
    PREPARE = 1
    UPGRADE = 2
    WATCH = 3


@dataclass(frozen=True)
class Step:
    stage: Stage
    text: str


Result = Finding | Advice | Difference | Conversion | Step
