from conformance.checks.oom.workers import (
    CONTAINED,
    ON_CGROUP_V2,
    UNCONTAINED,
)
from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from conformance.suite.needs import Need


def _warnings(cluster: Reconciled) -> str:
    status = cluster.status()
    assert status
    return " ".join(each.message for each in status.findings if each.id == "oom-uncontained")


@check(
    "oom-absence-is-reported",
    "Where containment can't be in force, workers MUST still run jobs, with a warning that says why.",
    on=TWO_WORKERS,
    needs=[Need.ENTRYPOINTS],
)
def absence_is_reported(cluster: Reconciled) -> None:
    assert cluster.sh("srun echo ran") == "ran"
    said = cluster.eventually(lambda: _warnings(cluster), "the warning")
    assert "cgroup v2" in said or "SYS_" in said


@control(
    "oom-presence-is-not-reported",
    "The same warning MUST leave out a worker on which containment is in force.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def presence_is_not_reported(cluster: Reconciled) -> None:
    def are_both_taken_in() -> bool:
        pods = cluster.workers().values()
        return all("slurmcd.io/arrived" in pod["metadata"].get("annotations", {}) for pod in pods)

    def warning() -> str | None:
        said = _warnings(cluster)
        return said if f" {UNCONTAINED}" in said else None

    # Until slurmcd has looked into a worker, it has nothing to say about it either way.
    cluster.eventually(are_both_taken_in, "slurmcd to look into both workers", 400)
    assert f" {CONTAINED}" not in cluster.eventually(warning, "the warning")
