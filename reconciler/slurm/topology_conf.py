"""topology.conf, which holds one topology. TopologyPlugin in slurm.conf says of which kind."""

import re
from collections.abc import Iterable

from reconciler.slurm.conf import Directive
from reconciler.slurm.topology import Kind, Topology, Unit

UNIT_KEYS: dict[Kind, str] = {"tree": "SwitchName", "block": "BlockName", "ring": "RingName"}


def kind_of(directive: Directive) -> Kind | None:
    key = "blockname" if directive.key.lower() == "blocksizes" else directive.key.lower()
    return next((kind for kind, unit_key in UNIT_KEYS.items() if unit_key.lower() == key), None)


def read_topology_conf(directives: Iterable[Directive]) -> Topology:
    """Its kind is that of its first line, and Slurm names it "default". LinkSpeed is dropped."""
    known = [(kind, directive) for directive in directives if (kind := kind_of(directive))]
    kind = known[0][0] if known else "flat"
    units, sizes, line = [], [], 1
    for directive in (directive for its_kind, directive in known if its_kind == kind):
        if directive.key.lower() == "blocksizes":
            sizes, line = (
                [_leading_number(size) for size in directive.value.split(",") if size] or [0],
                directive.line,
            )
        else:
            nodes, children = directive.option("Nodes") or "", directive.option("Switches") or ""
            units.append(Unit(directive.value, nodes, children, directive.line))
    return Topology("default", kind, tuple(units), tuple(sizes), cluster_default=True, line=line)


def _leading_number(text: str) -> int:
    digits = re.match(r"[0-9]{1,18}", text)
    return int(digits[0]) if digits else 0


def write_topology_conf(topology: Topology) -> str:
    """Raises ValueError for a name or list that would not be read back as it is."""
    lines = []
    for unit in topology.units:
        pairs = ((UNIT_KEYS[topology.kind], unit.name), ("Switches", unit.children), ("Nodes", unit.nodes))
        if not unit.name or any(re.search(r'[\s#\\"]', value) for _, value in pairs):
            raise ValueError(f"{unit.name!r} or one of its members can't be written in topology.conf")
        lines.append(" ".join(f"{key}={value}" for key, value in pairs if value))
    if topology.block_sizes:
        lines.append(f"BlockSizes={','.join(map(str, topology.block_sizes))}")
    return "".join(f"{line}\n" for line in lines)
