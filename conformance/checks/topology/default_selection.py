from conformance.checks.topology.racks import (
    FOUR_WORKERS,
    IN_A_BLOCK,
    IN_ORDER,
    LEAVES,
    arrange,
    landing,
    live_leaves,
    tree_yaml,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.state.status import State


@check(
    "topology-default-block",
    "With TopologyPlugin=topology/block, a job that names no topology MUST land in one NVLink domain.",
    on=FOUR_WORKERS,
    since="25.05",
)
def default_block(cluster: Reconciled) -> None:
    arrange(cluster)

    cluster.deploy(values={"slurmConfig": {"TopologyPlugin": "topology/block"}})

    assert landing(cluster) in IN_A_BLOCK


@check(
    "topology-default-flat",
    "With TopologyPlugin removed or topology/none, a job MUST land in Slurm's order whatever the labels.",
    on=FOUR_WORKERS,
)
def default_flat(cluster: Reconciled) -> None:
    arrange(cluster)

    for plugin in ("", "topology/none"):
        cluster.deploy(values={"slurmConfig": {"TopologyPlugin": plugin}})
        assert landing(cluster) in IN_ORDER


@check(
    "topology-unknown-default-is-rejected",
    "A TopologyPlugin that is none of the generated topologies MUST be Rejected, with the tree still live.",
    on=FOUR_WORKERS,
)
def unknown_default_is_rejected(cluster: Reconciled) -> None:
    arrange(cluster)

    status = cluster.settled(cluster.push(values={"slurmConfig": {"TopologyPlugin": "topology/3d_torus"}}))

    assert status.state is State.REJECTED
    assert "bad-topology-plugin" in [each.id for each in status.findings]
    assert live_leaves(cluster) == LEAVES


@control(
    "topology-plain-ignores-the-plugin",
    "Beside a topology.yaml, plain Slurm MUST show the TopologyPlugin that it was given and use another.",
    since="25.05",
)
def plain_ignores_the_plugin(plain: Plain) -> None:
    plain.start("TopologyPlugin=topology/block", {"topology.yaml": tree_yaml({"leaf": "n1"})})

    assert plain.config()["TopologyPlugin"] == "topology/block"
    assert "SwitchName=leaf" in plain.sh("scontrol show topology")
