"""What a rule yields."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

from reconciler.findings import Finding, Origin
from reconciler.spec.value import Value

# Keys and list positions, in the 8.2 layout.
KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class ValueEdit:
    """What the merged values should come to hold. With no `value`, the key goes."""

    path: KeyPath
    value: Value | None

    @classmethod
    def of(cls, dotted: str, value: Value | None) -> "ValueEdit":
        return cls(tuple(dotted.split(".")), value)


@dataclass(frozen=True)
class FileEdit:
    """Whole lines to put before a line of a file, which need not exist yet."""

    file: str
    line: int
    text: str


@dataclass(frozen=True)
class Rewrite:
    """All that a file, which need not exist yet, should come to hold."""

    file: str
    text: str


@dataclass(frozen=True)
class SettingEdit:
    """What a key of one of Slurm's files should come to hold. placing.py finds where to write that."""

    key: str
    # With none, the key goes.
    value: str | None
    # The user's line that sets it today, if any.
    at: Origin | None = None
    file: str = "slurm.conf"


@dataclass(frozen=True)
class Advice:
    """A finding, with an edit that keeps today's behaviour. One that needs several is yielded with each."""

    finding: Finding
    edit: ValueEdit | FileEdit | SettingEdit


Area = Literal["Objects", "Secrets", "Images", "Slurm files", "Behaviour", "Capabilities", "Ports", "Pods"]


@dataclass(frozen=True)
class Difference:
    area: Area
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


@dataclass(frozen=True)
class Gap:
    """A release on the way whose rules are incomplete."""

    release: str
    why: str
    # Where its makers keep its notes.
    notes: str


Result = Finding | Advice | Difference | Conversion | Step | Gap
