"""topology.conf as topology.yaml."""

from dataclasses import replace

from reconciler.slurm.conf import read
from reconciler.slurm.files import SlurmFiles
from reconciler.slurm.topology import Topology
from reconciler.slurm.topology_conf import kind_of, read_topology_conf
from reconciler.slurm.topology_yaml import write_topology_yaml
from reconciler.upgrade.repository import TEMPLATED

_OPTIONS = {"nodes", "switches", "linkspeed"}


def converted(files: SlurmFiles, plugin: str) -> str:
    """`plugin` is the TopologyPlugin in use. Raises ValueError, with the cause, rather than lose a line."""
    if TEMPLATED in files["topology.conf"].text or files["topology.conf"].text == "":
        raise ValueError("it is empty, or a template fills it in")
    reading = read(files, "topology.conf")
    if reading.missing or reading.endless:
        raise ValueError("an Include in it can't be followed")
    lines = [line for line in reading.directives if not line.is_include]
    for line in lines:
        options = {key.lower() for key, _ in line.options}
        is_sizes = line.key.lower() == "blocksizes"
        if (
            line.rest
            or not kind_of(line)
            or options - _OPTIONS
            or {"nodes", "switches"} <= options
            or (is_sizes and not line.value.replace(",", "").isdecimal())
        ):
            raise ValueError(f"Slurm would not take its line {line.line}")
    # CoreWeave's Slurm takes switches and blocks in one file. Each kind becomes an entry of its own.
    kinds = dict.fromkeys(map(kind_of, lines))
    topologies = [read_topology_conf(line for line in lines if kind_of(line) == kind) for kind in kinds]
    in_use = plugin.removeprefix("topology/")
    if in_use in ("", "none", "default", "flat"):
        topologies.insert(0, Topology("default", "flat", cluster_default=True))
        in_use = "flat"
    elif in_use not in kinds:
        raise ValueError(f"TopologyPlugin is {plugin[:60]}, and the file defines no such topology")
    # Slurm calls the topology of a topology.conf "default", and a partition may name it so.
    return write_topology_yaml(
        each if each.kind == in_use else replace(each, name=each.kind, cluster_default=False)
        for each in topologies
    )
