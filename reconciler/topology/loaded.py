"""The topologies that Slurm reads from a set of files, and whether a node's own `Topology` fits them."""

from collections.abc import Iterable, Iterator

from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.topology import Topology
from reconciler.slurm.topology_conf import UNIT_KEYS, read_topology_conf
from reconciler.slurm.topology_yaml import read_topology_yaml
from reconciler.topology.plan import CONF, YAML


def topologies_in(files: SlurmFiles) -> list[Topology]:
    if YAML in files:
        return read_topology_yaml(files[YAML].text)[0]
    kind = conf.effective(files).value("TopologyPlugin").removeprefix("topology/")
    if CONF in files and kind in UNIT_KEYS:
        return [read_topology_conf(conf.read(files, CONF).directives)]
    return [Topology("default", "flat", cluster_default=True)]


def unmet(claims: Iterable[str], topologies: list[Topology]) -> Iterator[str]:
    """The claims, such as `tree:leaf1` or `tree:root:leaf1`, on which slurmctld would stop."""
    known = {each.name: (each, {unit.name: unit for unit in each.units}) for each in reversed(topologies)}
    for claim in claims:
        name, *path = claim.split(":")
        if name not in known:
            yield claim
            continue
        topology, units = known[name]
        if topology.kind not in UNIT_KEYS or not path:
            continue
        # Slurm makes any switch that is missing below one that exists, unless that one is a leaf with nodes.
        deepest = next((units[step] for step in reversed(path) if step in units), None)
        if path[0] not in units or (deepest and (deepest.children if path[-1] in units else deepest.nodes)):
            yield claim
