from conformance.checks.topology.racks import (
    FOUR_WORKERS,
    arrange,
    landing,
    own_conf,
    restore,
)
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "topology-unlabelled-nodes-take-jobs",
    "A worker with no topology labels MUST still take part in a job that needs every node.",
    on=FOUR_WORKERS,
)
def unlabelled_nodes_take_jobs(cluster: Reconciled) -> None:
    arrange(cluster, "aba.")

    assert landing(cluster, "-N4") == {0, 1, 2, 3}
    assert landing(cluster) == {0, 2}


@control(
    "topology-left-out-node-is-stranded",
    "A tree that leaves a worker out MUST make Slurm refuse a job that needs every node.",
    on=FOUR_WORKERS,
)
def left_out_node_is_stranded(cluster: Reconciled) -> None:
    restore(cluster)

    cluster.deploy(own_conf(cluster, "aba."))

    assert landing(cluster, "-N3") == {0, 1, 2}
    assert "not available" in cluster.sh("srun --test-only -N4 true 2>&1", check=False)
