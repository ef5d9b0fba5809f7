from conformance.checks.topology.racks import (
    BLOCKS,
    FOUR_WORKERS,
    IN_A_BLOCK,
    IN_A_LEAF,
    LEAVES,
    arrange,
    landing,
    own_conf,
    own_yaml,
    restore,
)
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "topology-yaml-beats-conf",
    "When both files are given and disagree, jobs MUST land by topology.yaml.",
    on=FOUR_WORKERS,
    since="25.05",
)
def yaml_beats_conf(cluster: Reconciled) -> None:
    restore(cluster)

    cluster.deploy({**own_conf(cluster, LEAVES), **own_yaml(cluster, BLOCKS)})

    assert landing(cluster) in IN_A_BLOCK


@check(
    "topology-own-file-beats-labels",
    "A topology.conf of the user's own MUST turn generation off, so that jobs land by it and not by labels.",
    on=FOUR_WORKERS,
)
def own_file_beats_labels(cluster: Reconciled) -> None:
    arrange(cluster)

    cluster.deploy(own_conf(cluster, BLOCKS))

    assert landing(cluster) in IN_A_BLOCK


@control(
    "topology-conf-alone-decides",
    "The topology.conf that loses to topology.yaml MUST decide where jobs land when it is alone.",
    on=FOUR_WORKERS,
)
def conf_alone_decides(cluster: Reconciled) -> None:
    restore(cluster)

    cluster.deploy(own_conf(cluster, LEAVES))

    assert landing(cluster) in IN_A_LEAF
