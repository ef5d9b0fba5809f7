from conformance.checks.fallback.broken import (
    NEW,
    RUNNING,
    must_be_rejected,
    must_die_after_success,
    places_blamed,
)
from conformance.checks.reconfigure.scenarios import RESTARTING
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from conformance.suite.needs import Need
from reconciler.state.status import State

# scontrol can parse all of these, so nothing stops the sidecar from passing them on.
_BAD_PLUGIN = "SchedulerType=sched/nope"
_UNKNOWN_NODE = "PartitionName=ghosts Nodes=ghost1"
_BAD_TOPOLOGY = "- topology: racks\n  cluster_default: true\n  tree: broken\n"
# With no job_submit.lua. It takes a real slurmctld to fault this.
_NO_SCRIPT = "JobSubmitPlugins=lua"


@check(
    "fallback-bad-plugin",
    "A plugin that does not exist MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
)
def bad_plugin(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _BAD_PLUGIN)


@check(
    "fallback-unknown-node",
    "A partition of nodes that don't exist MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
)
def unknown_node(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _UNKNOWN_NODE)


@check(
    "fallback-bad-topology-file",
    "A malformed topology.yaml MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
    needs=[Need.VALUES],
    since="25.05",
)
def bad_topology_file(cluster: Reconciled) -> None:
    must_be_rejected(cluster, "", {"files/topology.yaml": _BAD_TOPOLOGY}, at=("topology.yaml", 3))


@check(
    "fallback-refused-by-slurm",
    "A line that only slurmctld can fault MUST be Rejected at that line, before the live controller sees it.",
    on=RUNNING,
)
def refused_by_slurm(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _NO_SCRIPT)


@check(
    "fallback-rolls-back",
    "A fault that gets past the preflight MUST be RolledBack and reported at its line, with no job lost.",
    on=RESTARTING,
)
def rolls_back(cluster: Reconciled) -> None:
    job, pods, old = start_witness(cluster), cluster.incarnations(), cluster.config()["MaxArraySize"]
    cluster.stop_daemon()
    cluster.start_daemon("--no-preflight")
    try:
        status = cluster.settled(cluster.push({"extra.conf": f"{NEW}{_NO_SCRIPT}\n"}))
    finally:
        cluster.stop_daemon()
        cluster.start_daemon()

    assert status.state is State.ROLLED_BACK
    assert ("extra.conf", 2) in places_blamed(status)
    assert cluster.config()["MaxArraySize"] == old
    assert cluster.incarnations() == pods
    assert has_survived(cluster, job)


@control(
    "fallback-sidecar-dies-of-bad-plugin",
    "Under the polling sidecar, an unknown plugin MUST kill the controller after a reported success.",
)
def sidecar_dies_of_bad_plugin(plain: Plain) -> None:
    must_die_after_success(plain, "slurmctld", _BAD_PLUGIN, of="sched/nope")


@control(
    "fallback-sidecar-dies-of-unknown-node",
    "Under the polling sidecar, an unknown node MUST kill the controller after a reported success.",
)
def sidecar_dies_of_unknown_node(plain: Plain) -> None:
    must_die_after_success(plain, "slurmctld", _UNKNOWN_NODE, of="ghost")


@control(
    "fallback-sidecar-dies-of-bad-topology",
    "Under the polling sidecar, a malformed topology.yaml MUST kill the controller after a reported success.",
    since="25.05",
)
def sidecar_dies_of_bad_topology(plain: Plain) -> None:
    must_die_after_success(plain, "slurmctld", "", {"topology.yaml": _BAD_TOPOLOGY}, of="topology.yaml")


@control(
    "fallback-sidecar-dies-of-refused-line",
    "Under the polling sidecar, a line that only slurmctld can fault MUST kill it after a reported success.",
)
def sidecar_dies_of_refused_line(plain: Plain) -> None:
    must_die_after_success(plain, "slurmctld", _NO_SCRIPT, of="job_submit")
