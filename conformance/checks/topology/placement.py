from conformance.checks.topology.racks import (
    FOUR_WORKERS,
    IN_A_BLOCK,
    IN_A_LEAF,
    IN_ORDER,
    arrange,
    landing,
    restore,
)
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "topology-tree-placement",
    "Under the generated tree, a two-node job MUST land in one leaf, although the leaves interleave.",
    on=FOUR_WORKERS,
)
def tree_placement(cluster: Reconciled) -> None:
    arrange(cluster)

    assert landing(cluster) in IN_A_LEAF


@check(
    "topology-partitions-differ",
    "The same job MUST land on three different pairs in partitions that choose tree, block and flat.",
    on=FOUR_WORKERS,
    since="25.05",
)
def partitions_differ(cluster: Reconciled) -> None:
    arrange(cluster)

    # The two partitions that every check has, since removing a third would be held for its jobs.
    cluster.deploy(
        values={
            "partitions": {"all": {"config": {"Topology": "block"}}, "cpu": {"config": {"Topology": "flat"}}}
        }
    )
    assert landing(cluster, "-N2 -p all") in IN_A_BLOCK
    assert landing(cluster, "-N2 -p cpu") in IN_ORDER

    cluster.deploy(values={"partitions": {"cpu": {"config": {"Topology": "tree"}}}})
    assert landing(cluster, "-N2 -p cpu") in IN_A_LEAF


@control(
    "topology-off-crosses-leaves",
    "With generateTopology off, the same labels MUST do nothing, and the job cross leaves and blocks.",
    on=FOUR_WORKERS,
)
def off_crosses_leaves(cluster: Reconciled) -> None:
    restore(cluster)

    cluster.deploy(values={"compute": {"generateTopology": False}})

    assert landing(cluster) in IN_ORDER
