"""A plan and its nodes' places as part of a release's `details`, so that following them needs no commit."""

from collections.abc import Mapping
from typing import Any

from reconciler.findings import Finding
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.slurm.topology import Topology
from reconciler.slurm.topology_yaml import write_topology_yaml
from reconciler.spec.cluster import ClusterSpec
from reconciler.topology.generate import Places, with_topology
from reconciler.topology.loaded import topologies_in
from reconciler.topology.plan import YAML, Place, Plan, etc_config_maps, plan_of

KEY = "topology"


def first_topology(
    spec: ClusterSpec, files: SlurmFiles
) -> tuple[dict[str, SlurmFile], dict[str, Any], list[Finding]]:
    """For a target's `render`: the files with the topology of a cluster with no nodes, and their details."""
    plan, findings = plan_of(spec)
    made = with_topology(files, plan, {}) if plan else dict(files)
    if etc_config_maps(spec) and spec.slurm >= "25.05":
        made |= _stand_ins(made)
    return made, details_of(plan, {}) if plan else {}, findings


def _stand_ins(files: SlurmFiles) -> SlurmFiles:
    """`check` can't see into a ConfigMap, so for now any topology that a partition names exists."""
    ours = topologies_in(files)
    named = {line.option("Topology") for line in conf.effective(files).partitions.values()}
    others = [Topology(name, "flat") for name in sorted(filter(None, named - {each.name for each in ours}))]
    return {YAML: SlurmFile(write_topology_yaml([*ours, *others]))} if others else {}


def details_of(plan: Plan, places: Places) -> dict[str, Any]:
    return {
        KEY: {
            "labels": list(plan.labels),
            "blockLabel": plan.block_label,
            "default": plan.default,
            "asYaml": plan.as_yaml,
            "shortLeafNames": plan.short_leaf_names,
            **({"keepsPlugin": True} if plan.keeps_plugin else {}),
            "places": {node: [list(place.path), place.domain] for node, place in places.items()},
        }
    }


def plan_in(details: Mapping[str, Any]) -> Plan | None:
    """None where the topology is not generated."""
    if (stored := details.get(KEY)) is None:
        return None
    return Plan(
        labels=tuple(stored["labels"]),
        block_label=stored["blockLabel"],
        default=stored["default"],
        as_yaml=stored["asYaml"],
        short_leaf_names=stored["shortLeafNames"],
        keeps_plugin=stored.get("keepsPlugin", False),
    )


def places_in(details: Mapping[str, Any], plan: Plan) -> dict[str, Place]:
    """Those that still mean something under `plan`."""
    theirs = plan_in(details)
    if theirs is None or (theirs.labels, theirs.block_label) != (plan.labels, plan.block_label):
        return {}
    return {node: Place(tuple(path), domain) for node, (path, domain) in details[KEY]["places"].items()}
