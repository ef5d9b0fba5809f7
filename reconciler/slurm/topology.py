"""A network topology, apart from the file format that holds it."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["tree", "block", "flat", "ring", "torus3d"]


@dataclass(frozen=True, slots=True)
class Unit:
    """A switch, a block or a ring. `nodes` and `children` are host lists, and only a switch has children."""

    name: str
    nodes: str = ""
    children: str = ""
    line: int = field(default=1, compare=False)  # Where it was read.


@dataclass(frozen=True, slots=True)
class Topology:
    """A torus3d topology is known by name only: its shape is neither read nor written."""

    name: str
    kind: Kind
    units: tuple[Unit, ...] = ()
    block_sizes: tuple[int, ...] = ()
    cluster_default: bool = False
    line: int = field(default=1, compare=False)
