"""topology.conf and topology.yaml: their own rules, and how they fit slurm.conf."""

from collections.abc import Callable
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from reconciler.checks.report import Problem, Report, blame, quote, some_of
from reconciler.findings import Severity
from reconciler.slurm.conf import Directive, Effective, Reading
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.topology import Topology
from reconciler.slurm.topology_conf import UNIT_KEYS, kind_of, read_topology_conf

_Place = Callable[[int], Directive]


def reads_yaml(files: SlurmFiles, release: str) -> bool:
    """If it does, Slurm ignores TopologyPlugin and topology.conf."""
    return "topology.yaml" in files and release >= "25.05"


def check_topology_yaml(report: Report, file: SlurmFile, conf: Effective | None, nodes: set[str]) -> None:
    """`conf` is slurm.conf, if we have the whole of it, and `nodes` are its static nodes."""
    from reconciler.slurm.topology_yaml import read_topology_yaml  # PyYAML is slow to import.

    lines = file.text.split("\n")

    def place(line: int) -> Directive:
        return Directive("", "", (), line, file.origin(line), lines[min(line, len(lines)) - 1].rstrip("\r"))

    if report.release < "25.05":
        message = f"Slurm {report.release} does not read topology.yaml."
        report.warning("no-effect", place(1), message, "Use topology.conf, or Slurm 25.05 or later.")
        return
    topologies, faults = read_topology_yaml(file.text)
    for fault in faults:
        severity: Severity = "error" if fault.fatal else "warning"
        report.add(place(fault.line), Problem("bad-topology-yaml", severity, fault.message, fault.fix))
    if any(fault.fatal for fault in faults):
        conf = None  # What could not be read would be reported again as missing.
    names: set[str] = set()
    for topology in topologies:
        at = place(topology.line)
        if topology.name in names:
            message = f"There are two topologies named {quote(topology.name)}."
            report.warning("duplicate-name", at, message, "Rename one.")
        names.add(topology.name)
        if topology.kind in ("ring", "torus3d") and report.release < "26.05":
            report.error(
                "bad-topology",
                at,
                f"Slurm {report.release} has no {topology.kind} topology.",
                "Use a tree or block topology, or Slurm 26.05.",
            )
        _check_topology(report, topology, place, conf, nodes)
    defaults = [topology for topology in topologies if topology.cluster_default]
    if len(defaults) > 1:
        message = f"{len(defaults)} topologies have cluster_default, and Slurm takes the first."
        report.warning("two-defaults", place(defaults[1].line), message, "Keep it on one.")
    elif not defaults and len(topologies) > 1:
        message = "No topology has cluster_default, so Slurm takes the first."
        report.warning(
            "no-default-topology", place(topologies[0].line), message, "Set it on the one you mean."
        )
    if conf:
        check_topology_names(report, conf, names)
        plugin = conf.get("TopologyPlugin")
        chosen = (defaults or topologies)[0].kind
        if plugin and plugin.origin and plugin.value != f"topology/{chosen}":
            message = f"Slurm ignores TopologyPlugin, and takes a {chosen} topology from topology.yaml."
            report.warning("no-effect", plugin, message, "Remove the line.")


def check_topology_names(report: Report, conf: Effective, names: set[str]) -> None:
    for partition in conf.partitions.values():
        name = partition.option("Topology")
        if name is not None and name not in names:
            fix = report.suggest(
                name, names, "Define it in topology.yaml, or remove Topology from this line."
            )
            report.error("unknown-topology", partition, f"There is no topology {quote(name)}.", fix)
    for line in conf.nodes:
        places = [item.partition(":") for item in (line.option("Topology") or "").split(",") if item]
        if unknown := [name for name, _, unit in places if name not in names or not unit]:
            message = f"{quote(unknown[0])} is not a topology's name, a colon and a switch or block."
            report.error("unknown-topology", line, message, "Write Topology=name:switch or name:block.")


def kind_in_use(conf: Effective) -> str | None:
    """The kind for which Slurm opens topology.conf."""
    kind = conf.value("TopologyPlugin").removeprefix("topology/")
    return kind if kind in UNIT_KEYS else None


def check_topology_conf(report: Report, reading: Reading, conf: Effective | None, nodes: set[str]) -> None:
    # Lines are numbered afresh, so that a number finds its line across Includes.
    lines = [replace(line, line=number) for number, line in enumerate(filter(kind_of, reading.directives), 1)]
    topology = read_topology_conf(lines)
    wanted = kind_in_use(conf) if conf else topology.kind
    if not lines:
        if conf and not reading.missing:
            message = "TopologyPlugin is set, but topology.conf defines nothing."
            severity: Severity = "error" if report.release >= "25.11" else "warning"
            problem = Problem("bad-topology", severity, message, "Add a switch or a block to it.")
            report.add(blame(conf.get("TopologyPlugin")), problem)
        return
    for line in lines:
        if kind_of(line) != wanted:
            message = f"{quote(line.key)} can't be used in a {wanted} topology."
            fix = "Use topology/tree for switches, or topology/block for blocks. For both, use topology.yaml."
            report.error("bad-topology", line, message, fix)
            return
    for line in lines:
        if line.option("Nodes") is not None and line.option("Switches") is not None:
            report.error(
                "bad-topology",
                line,
                "A switch can't have both Nodes and Switches.",
                "Give the nodes a switch of their own.",
            )
    if not reading.missing:
        _check_topology(report, topology, lambda number: lines[number - 1], conf, nodes)


def _check_topology(
    report: Report, topology: Topology, place: _Place, conf: Effective | None, nodes: set[str]
) -> None:
    if topology.kind not in UNIT_KEYS:
        return
    at = place(topology.line)
    if not topology.units:
        report.error(
            "bad-topology",
            at,
            f"This {topology.kind} topology is empty.",
            "Add a switch or a block. It may have no nodes.",
        )
        return
    names: set[str] = set()
    for unit in topology.units:
        if not unit.name or unit.name in names:
            message = f"{quote(unit.name)} is defined twice." if unit.name else "This entry has no name."
            report.error("bad-topology", place(unit.line), message, "Give each a name of its own.")
        names.add(unit.name)
    if topology.kind == "tree":
        _check_tree(report, topology, place, names)
    placed = _check_placement(report, topology, place, conf, nodes)
    if report.release == "24.11":
        _check_filled(report, topology, place, nodes if conf else placed)
    sizes = topology.block_sizes
    if sizes and not (
        0 < sizes[0] < 2**16 and all(size in (sizes[0] << level for level in range(16)) for size in sizes)
    ):
        message = "The first block size must be from 1 to 65535, and each other that times a power of two."
        report.error("bad-topology", at, message, "Write sizes such as 18, 36, 72.")
    elif topology.kind == "block" and not sizes and not (placed & nodes if conf else placed):
        message = "No block has a node with a NodeName line, so Slurm can't work out the block size."
        report.error("bad-topology", at, message, "Add BlockSizes, or block_sizes in topology.yaml.")


def _check_filled(report: Report, topology: Topology, place: _Place, nodes: set[str]) -> None:
    """Before 25.05 a unit can't wait for its nodes to come."""
    least = topology.block_sizes[0] if topology.block_sizes else 0
    for unit in topology.units:
        at = place(unit.line)
        count = len(nodes.intersection(report.hosts(at, unit.nodes) or ()))
        least = least or count
        if not unit.nodes and not unit.children:
            message = f"{quote(unit.name)} is empty, which Slurm 24.11 does not allow."
            report.error("bad-topology", at, message, "Give it members, or remove it.")
        elif topology.kind == "block" and count < least:
            message = (
                f"{quote(unit.name)} has {count} nodes with NodeName lines, and Slurm 24.11 needs {least}."
            )
            report.error("bad-topology", at, message, "Fill the block, or lower the first block size.")


def _check_tree(report: Report, topology: Topology, place: _Place, names: set[str]) -> None:
    children: dict[str, list[str]] = {}
    for unit in topology.units:
        at = place(unit.line)
        if unit.nodes and unit.children:
            if not at.key:  # In topology.conf this is fatal, and reported already.
                report.warning(
                    "no-effect",
                    at,
                    "Slurm ignores the children of a switch with nodes.",
                    "Give the nodes a switch of their own.",
                )
            continue
        children[unit.name] = report.hosts(at, unit.children) or []
        if unknown := set(children[unit.name]) - names:
            fix = report.suggest(min(unknown), names, "Define it, or take it out of the list.")
            report.error("bad-topology", at, f"The child switch {some_of(unknown)} is not defined.", fix)
    try:
        TopologicalSorter(children).prepare()
    except CycleError as cycle:
        looped = next(unit for unit in topology.units if unit.name == cycle.args[1][0])
        report.error(
            "bad-topology",
            place(looped.line),
            f"{quote(looped.name)} is a switch that lies below itself.",
            "Take it out of the Switches of its children.",
        )


def _check_placement(
    report: Report, topology: Topology, place: _Place, conf: Effective | None, nodes: set[str]
) -> set[str]:
    """Returns the nodes that the topology names."""
    placed: set[str] = set()
    all_known = conf is not None and not conf.get("MaxNodeCount")
    first_unknown: Directive | None = None
    for unit in topology.units:
        at = place(unit.line)
        members = set(report.hosts(at, unit.nodes) or ())
        if twice := members & placed:
            report.warning(
                "node-placement", at, f"{some_of(twice)} is in two places.", "List each node once."
            )
        if members - nodes:
            first_unknown = first_unknown or at
        placed |= members
    if all_known and first_unknown:
        message = f"{some_of(placed - nodes)} has no NodeName line."
        report.warning("unknown-node", first_unknown, message, "Correct the names, or take them out.")
    if conf and (
        topology.cluster_default or not any(line.option("Topology") for line in conf.partitions.values())
    ):
        self_placed = any(line.option("Topology") for line in conf.nodes)
        if not self_placed and (left_out := nodes - placed):
            message = f"{some_of(left_out)} is not in this topology, so jobs that need it won't start."
            report.warning(
                "node-placement", place(topology.line), message, "Add each node to a switch or a block."
            )
    return placed
