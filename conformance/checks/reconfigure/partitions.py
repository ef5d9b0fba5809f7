from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from conformance.suite.needs import Need
from reconciler.state.status import State


def _partition(name: str, *, enabled: bool = True) -> dict[str, object]:
    return {"partitions": {name: {"enabled": enabled, "config": {"Nodes": "ALL", "MaxTime": "2:00:00"}}}}


@check(
    "reconfigure-partition-added",
    "A partition that a commit adds MUST have its settings and run a job once the commit is Live.",
    on=TWO_WORKERS,
    needs=[Need.VALUES],
)
def partition_added(cluster: Reconciled) -> None:
    assert "short" not in cluster.sh("sinfo -h -o %R").split()

    cluster.deploy(values=_partition("short"))

    assert cluster.sh("sinfo -h -p short -o %l") == "2:00:00"
    assert cluster.sh("srun -p short printenv SLURM_JOB_PARTITION") == "short"


@check(
    "reconfigure-busy-partition-is-held",
    "Removing a partition that has a job MUST be Held, and the job left running.",
    on=TWO_WORKERS,
    needs=[Need.VALUES],
)
def busy_partition_is_held(cluster: Reconciled) -> None:
    cluster.deploy(values=_partition("busy"))
    job = start_witness(cluster, "-p busy")

    status = cluster.settled(cluster.push(values=_partition("busy", enabled=False)))

    assert status.state is State.HELD
    assert "partition-in-use" in [each.id for each in status.findings]
    assert has_survived(cluster, job)


@control(
    "reconfigure-plain-kills-with-the-partition",
    "Plain Slurm MUST kill a running job when a reconfigure removes its partition.",
)
def plain_kills_with_the_partition(plain: Plain) -> None:
    plain.start("PartitionName=busy Nodes=ALL")
    job = start_witness(plain, "-p busy")

    plain.reconfigure("")

    assert not has_survived(plain, job)
