"""Topologies as lines of text."""

from collections.abc import Iterator

from reconciler.findings import counted
from reconciler.slurm import hostlist
from reconciler.slurm.topology import Topology, Unit


def draw(topologies: list[Topology]) -> Iterator[str]:
    default = next((each for each in topologies if each.cluster_default), topologies[0])
    for topology in topologies:
        sizes = ", ".join(map(str, topology.block_sizes))
        notes = [topology.kind, *["default"] * (topology is default), *[f"block size {sizes}"] * bool(sizes)]
        yield f"{topology.name} ({', '.join(notes)})"
        units = {unit.name: unit for unit in topology.units}
        below = {child for unit in topology.units for child in _children(unit)}
        yield from _branches([name for name in units if name not in below], units, "", set())


def _children(unit: Unit) -> list[str]:
    # Slurm ignores the children of a switch that has nodes.
    return [] if unit.nodes else hostlist.expand(unit.children)


def _branches(names: list[str], units: dict[str, Unit], indent: str, drawn: set[str]) -> Iterator[str]:
    """A switch with several parents is drawn in full once."""
    for number, name in enumerate(names, 1):
        joint, rail = ("└── ", "    ") if number == len(names) else ("├── ", "│   ")
        unit = units[name]
        if name in drawn:
            yield f"{indent}{joint}{name}  (as above)"
        elif children := _children(unit):
            yield f"{indent}{joint}{name}"
            yield from _branches(children, units, indent + rail, drawn)
        else:
            count = len(hostlist.expand(unit.nodes))
            yield f"{indent}{joint}{name}  {unit.nodes}{' ' * bool(count)}({counted(count, 'node')})"
        drawn.add(name)
