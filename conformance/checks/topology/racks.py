"""Four workers, labelled so that leaves, blocks and Slurm's own order each pair them differently.

A pod's label stands over its Node's, which lets one Kubernetes node play four.
"""

from collections.abc import Mapping

from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need
from reconciler.kube.ref import Ref
from reconciler.slurm import hostlist
from reconciler.slurm.scontrol import parse_records

# A letter for each worker, in Slurm's order. A dot is no label.
LEAVES, BLOCKS = "abab", "xyyx"
IN_A_LEAF, IN_A_BLOCK, IN_ORDER = [{0, 2}, {1, 3}], [{0, 3}, {1, 2}], [{0, 1}]


def key(cluster: Reconciled, level: str) -> str:
    return f"{cluster.name}.slurmcd.io/{level}"


def _prepare(cluster: Reconciled) -> None:
    cluster.edit(
        "cluster.yaml", {"topology": {"labels": [key(cluster, "leaf")], "blockLabel": key(cluster, "block")}}
    )
    cluster.values(
        # Under SUNK's default, TopoOptional, only a job that gives --switches heeds the tree.
        slurmConfig={"TopologyPlugin": "topology/tree", "TopologyParam": ""},
    )


FOUR_WORKERS = Scenario("topology", _prepare, workers=4, needs=(Need.VALUES,))


def restore(cluster: Reconciled, leaves: str = LEAVES) -> None:
    """Set the labels, and have the next commit start from the scenario's first."""
    cluster.git("read-tree", "--reset", "-u", cluster.git("rev-list", "--max-parents=0", "HEAD"))
    relabel(cluster, leaves)


def arrange(cluster: Reconciled, leaves: str = LEAVES) -> None:
    """Restore, and wait for Slurm to have the generated tree."""
    restore(cluster, leaves)
    if cluster.git("status", "--porcelain"):
        cluster.deploy()
    await_leaves(cluster, leaves)


def relabel(cluster: Reconciled, leaves: str) -> None:
    for name, leaf, block in zip(cluster.nodes(), leaves, BLOCKS, strict=True):
        labels = {key(cluster, "leaf"): leaf, key(cluster, "block"): block}
        cluster.label(
            Ref("v1", "Pod", cluster.namespace, cluster.pod_of(name)),
            dict.fromkeys(labels) if leaf == "." else labels,
        )


def live_leaves(cluster: Reconciled) -> str:
    """Each worker's leaf in the running controller, spelt as LEAVES is."""
    switches = parse_records(cluster.sh("scontrol show topology", check=False))
    leaf_of = {
        node: switch["SwitchName"].removeprefix("LG-")
        for switch in switches
        if switch.get("SwitchName", "").startswith("LG-")
        for node in hostlist.expand(switch["Nodes"])
    }
    return "".join(leaf_of.get(name, ".") for name in cluster.nodes())


def await_leaves(cluster: Reconciled, leaves: str) -> None:
    def are_live() -> bool:
        if (found := live_leaves(cluster)) == leaves:
            return True
        # There is nothing to wait for once slurmcd has said that it will not follow the labels.
        status = cluster.status()
        said = [each.message for each in status.findings if "No topology" in each.message] if status else []
        assert not said, f"{said[0]} Node by node, the leaves are {found!r} and not {leaves!r}."
        return False

    cluster.eventually(are_live, f"Slurm to have the leaves {leaves}")


def landing(cluster: Reconciled, options: str = "-N2") -> set[int]:
    """The workers on which a real job runs."""
    cluster.await_idle()
    ran_on = cluster.sh(f"timeout 200 srun --exclusive {options} printenv SLURMD_NODENAME").split()
    return {number for number, name in enumerate(cluster.nodes()) if name in ran_on}


def own_conf(cluster: Reconciled, leaves: str) -> Mapping[str, str]:
    lines = [f"SwitchName={leaf} Nodes={nodes}\n" for leaf, nodes in _members(cluster, leaves).items()]
    return {
        "files/topology.conf": "".join(lines)
        + f"SwitchName=top Switches={','.join(_members(cluster, leaves))}\n"
    }


def own_yaml(cluster: Reconciled, leaves: str) -> Mapping[str, str]:
    return {"files/topology.yaml": tree_yaml(_members(cluster, leaves))}


def tree_yaml(nodes_by_leaf: Mapping[str, str]) -> str:
    switches = [f'{{switch: {leaf}, nodes: "{nodes}"}}' for leaf, nodes in nodes_by_leaf.items()]
    switches.append(f'{{switch: top, children: "{",".join(nodes_by_leaf)}"}}')
    return f"- topology: own\n  cluster_default: true\n  tree:\n    switches: [{', '.join(switches)}]\n"


def _members(cluster: Reconciled, leaves: str) -> dict[str, str]:
    placed = list(zip(cluster.nodes(), leaves, strict=True))
    return {
        f"leaf-{leaf}": ",".join(name for name, its in placed if its == leaf)
        for leaf in sorted({*leaves} - {"."})
    }
