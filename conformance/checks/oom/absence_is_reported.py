from conformance.checks.oom.workers import (
    CONTAINED,
    ON_CGROUP_V2,
    UNCONTAINED,
)
from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.sync.status import State


def _warnings(cluster: Reconciled) -> str:
    status = cluster.status()
    assert status and status.state is State.LIVE
    return " ".join(each.message for each in status.findings if each.id == "oom-uncontained")


@check(
    "oom-absence-is-reported",
    "Where containment can't be in force, workers MUST still run jobs, with a warning that says why.",
    on=TWO_WORKERS,
)
def absence_is_reported(cluster: Reconciled) -> None:
    assert cluster.sh("srun echo ran") == "ran"
    assert "cgroup v2" in _warnings(cluster) or "SYS_" in _warnings(cluster)


@control(
    "oom-presence-is-not-reported",
    "The same warning MUST leave out a worker on which containment is in force.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def presence_is_not_reported(cluster: Reconciled) -> None:
    assert f" {UNCONTAINED}" in _warnings(cluster)
    assert f" {CONTAINED}" not in _warnings(cluster)
