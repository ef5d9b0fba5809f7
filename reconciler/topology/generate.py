"""The topology file for nodes at known places.

The file lists the nodes, and no node names a unit. Slurm then saves nothing about topology with a node, so
any unit can be renamed or removed by one reconfigure.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

from reconciler.slurm import conf, hostlist
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.topology import Topology, Unit
from reconciler.slurm.topology_conf import write_topology_conf
from reconciler.slurm.topology_yaml import write_topology_yaml
from reconciler.topology.names import unique_names
from reconciler.topology.plan import CONF, YAML, Place, Plan

ROOT, UNLABELLED = "root", "unlabelled"
_HEADER = "# Written by slurmcd from Kubernetes Node labels.\n"
_OUR_PLUGIN_LINE = " # For the topology file."

Places = Mapping[str, Place]
Path = tuple[str, ...]


def with_topology(files: SlurmFiles, plan: Plan, places: Places) -> dict[str, SlurmFile]:
    """`files` with the topology of these nodes, in place of any that was generated before."""
    tree = _tree(plan, places)
    if plan.as_yaml:
        kinds = (tree, _blocks(places), Topology("flat", "flat"))
        text = write_topology_yaml(replace(each, cluster_default=each.name == plan.default) for each in kinds)
        files = files if plan.keeps_plugin else _without_plugin(files)
        return with_file(files, {YAML: SlurmFile(_HEADER + text)}, None)
    if tree.kind == "flat":
        return with_file(files, {}, None)
    return with_file(files, {CONF: SlurmFile(_HEADER + write_topology_conf(tree))}, "tree")


def with_file(files: SlurmFiles, topology: SlurmFiles, kind: str | None) -> dict[str, SlurmFile]:
    """`files` with no topology file but these, and a TopologyPlugin of `kind` unless the user set one."""
    lines = [line for line in files["slurm.conf"].lines() if not line[0].endswith(_OUR_PLUGIN_LINE)]
    kept = {path: file for path, file in files.items() if path not in (CONF, YAML)}
    kept["slurm.conf"] = SlurmFile.from_lines(lines)
    if kind and not conf.effective(kept).get("TopologyPlugin"):
        lines.insert(1, (f"TopologyPlugin=topology/{kind}{_OUR_PLUGIN_LINE}", None))
    return {**kept, "slurm.conf": SlurmFile.from_lines(lines), **topology}


def _without_plugin(files: SlurmFiles) -> SlurmFiles:
    """Slurm ignores it beside topology.yaml, but a worker still on 24.11 would wait for topology.conf."""
    lines = files["slurm.conf"].lines()
    kept = [line for line in lines if line[0].partition("=")[0].strip().lower() != "topologyplugin"]
    return {**files, "slurm.conf": SlurmFile.from_lines(kept)}


def _tree(plan: Plan, places: Places) -> Topology:
    leaves: defaultdict[Path, list[str]] = defaultdict(list)
    for node, place in places.items():
        leaves[place.path].append(node)
    if not any(leaves):
        # A tree gives no multi-node job a node that it does not list, and flat needs no list.
        return Topology("tree", "flat")
    children: defaultdict[Path, dict[Path, None]] = defaultdict(dict)
    for leaf in sorted(filter(None, leaves)):
        way = [(), *(leaf[:depth] for depth, value in enumerate(leaf, 1) if value)]
        for parent, child in pairwise(way):
            children[parent][child] = None
    names = unique_names(
        {path: "-".join(["SW", *filter(None, path)]) for path in children if path}
        | {path: _leaf_name(plan, path) for path in leaves if path}
    )
    top = [names[path] for path in children.pop(())] + [UNLABELLED] * (() in leaves)
    units = [
        Unit(ROOT, children=",".join(top)),
        *(
            Unit(names[path], children=",".join(map(names.__getitem__, below)))
            for path, below in children.items()
        ),
        *(Unit(names.get(path, UNLABELLED), hostlist.compress(leaves[path])) for path in sorted(leaves)),
    ]
    return Topology("tree", "tree", tuple(units))


def _leaf_name(plan: Plan, path: Path) -> str:
    return "-".join(["LG", *filter(None, (path[0], path[-1]) if plan.short_leaf_names else path)])


def _blocks(places: Places) -> Topology:
    domains: defaultdict[str, list[str]] = defaultdict(list)
    for node, place in places.items():
        domains[place.domain].append(node)
    others = domains.pop("", [])
    if not domains:
        # While no node is in a block, Slurm places jobs as under flat.
        return Topology("block", "block", (Unit(UNLABELLED),), (1,))
    names = unique_names({domain: f"NVL-{domain}" for domain in domains})
    units = [Unit(names[domain], hostlist.compress(domains[domain])) for domain in sorted(domains)]
    units += [Unit(UNLABELLED, hostlist.compress(others))] if others else []
    return Topology("block", "block", tuple(units), (max(map(len, domains.values())),))
