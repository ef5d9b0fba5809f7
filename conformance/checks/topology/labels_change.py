from conformance.checks.topology.racks import (
    FOUR_WORKERS,
    IN_A_LEAF,
    arrange,
    await_leaves,
    key,
    landing,
    relabel,
    restore,
    tree_yaml,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from reconciler.kube.ref import Ref


def _must_follow_under_a_job(cluster: Reconciled, leaves: str) -> None:
    arrange(cluster)
    job, pods = start_witness(cluster, "-N2 --exclusive"), cluster.incarnations()

    relabel(cluster, leaves)
    await_leaves(cluster, leaves)

    assert has_survived(cluster, job)
    assert cluster.incarnations() == pods


@check(
    "topology-relabel-under-a-job",
    "Moving workers between leaves MUST reach Slurm with no commit, spare a running job and steer the next.",
    on=FOUR_WORKERS,
)
def relabel_under_a_job(cluster: Reconciled) -> None:
    _must_follow_under_a_job(cluster, "abba")

    assert landing(cluster) in [{0, 3}, {1, 2}]


@check(
    "topology-rename-under-a-job",
    "Renaming every leaf MUST reach Slurm with no commit, and cost neither a running job nor a restart.",
    on=FOUR_WORKERS,
)
def rename_under_a_job(cluster: Reconciled) -> None:
    _must_follow_under_a_job(cluster, "cdcd")

    assert landing(cluster) in IN_A_LEAF


@check(
    "topology-follows-node-labels",
    "Workers MUST take their leaf from their Kubernetes Node's label, and follow it when it changes.",
    on=FOUR_WORKERS,
    disruptive=True,
)
def follows_node_labels(cluster: Reconciled) -> None:
    restore(cluster, "....")
    cluster.deploy()
    hosts = {Ref("v1", "Node", "", pod["spec"]["nodeName"]) for pod in cluster.workers().values()}
    try:
        for leaf in "mn":
            for host in hosts:
                cluster.label(host, {key(cluster, "leaf"): leaf})
            await_leaves(cluster, leaf * 4)
    finally:
        for host in hosts:
            cluster.label(host, {key(cluster, "leaf"): None})


@control(
    "topology-plain-dies-of-a-rename",
    "Plain Slurm MUST die when a reconfigure renames a leaf that a dynamic node names.",
    since="25.11",
)
def plain_dies_of_a_rename(plain: Plain) -> None:
    def tree(leaf: str) -> dict[str, str]:
        return {"topology.yaml": tree_yaml({leaf: "n1"})}

    plain.start("MaxNodeCount=4", tree("old"), sidecar=True)
    plain.sh("scontrol create NodeName=d1 State=FUTURE Topology=own:old")

    plain.mount("MaxNodeCount=4", tree("new"))

    plain.must_die_of("slurmctld", "topology")
