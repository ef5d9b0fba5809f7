"""The units that nodes name in their own `Topology`, such as `tree:leaf1`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from reconciler.render.rendered import Rendered
from reconciler.slurm import hostlist
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.node import Node
from reconciler.topology import stored
from reconciler.topology.loaded import topologies_in


def claims_of(nodes: Mapping[str, Node]) -> dict[str, list[str]]:
    """The nodes by each unit that they name. A static node forgets its own at a reconfigure."""
    claims = defaultdict(list)
    for node in nodes.values():
        if node.states & {"DYNAMIC_NORM", "CLOUD"}:
            for claim in filter(None, node.fields.get("Topology", "").split(",")):
                claims[claim].append(node.name)
    return claims


def misplaced(nodes: Mapping[str, Node], files: SlurmFiles) -> Iterator[str]:
    """The nodes that name another unit than the one that lists them, as after `scontrol update`."""
    claims = claims_of(nodes)
    units = {
        (each.name, unit.name): unit
        for each in (topologies_in(files) if claims else [])
        for unit in each.units
    }
    for claim, names in claims.items():
        unit = units.get((claim.partition(":")[0], claim.rpartition(":")[2]))
        yield from {*names} - {*(hostlist.expand(unit.nodes) if unit and unit.nodes else ())}


def possible_claims(files: SlurmFiles) -> list[str]:
    """Every unit that a node could name under these files."""
    return [
        f"{each.name}:{unit.name}"
        for each in topologies_in(files)
        for unit in each.units
        if not unit.children
    ]


def labels_decide(*releases: Rendered) -> bool:
    """Not if a node set gives `Topology` itself: its nodes would name the unit again as they register."""
    declared = (re.search(r"(^| )topology=", each.conf, re.I) for one in releases for each in one.workers)
    return stored.KEY in releases[0].details and not any(declared)
