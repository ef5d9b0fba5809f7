from conformance.checks.oom.workers import (
    CONTAINED,
    MODEST,
    ON_CGROUP_V2,
    TOO_MUCH,
    UNCONTAINED,
    oom_kills,
    pod_of,
    run_hog,
)
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control


def _outgrow(cluster: Reconciled, node_set: str) -> str:
    """The job stays within its --mem, so only the container's limit can stop it."""
    return run_hog(cluster, node_set, asks=2 * TOO_MUCH, takes=TOO_MUCH)


@check(
    "oom-job-over-the-container",
    "A job that outgrows its worker's container MUST be killed alone, with slurmd alive and no restart.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def job_over_the_container(cluster: Reconciled) -> None:
    pod = pod_of(cluster, CONTAINED)
    started, kills = cluster.nodes()[pod]["SlurmdStartTime"], oom_kills(cluster, CONTAINED)

    assert _outgrow(cluster, CONTAINED) in ("OUT_OF_MEMORY", "FAILED")

    assert oom_kills(cluster, CONTAINED) > kills
    assert cluster.nodes()[pod]["SlurmdStartTime"] == started


@check(
    "oom-neighbour-survives",
    "Another job on the same worker MUST run on when one outgrows the container.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def neighbour_survives(cluster: Reconciled) -> None:
    neighbour = start_witness(cluster, f"--partition={CONTAINED} --mem={MODEST}")

    assert _outgrow(cluster, CONTAINED) in ("OUT_OF_MEMORY", "FAILED")

    assert has_survived(cluster, neighbour)


@check(
    "oom-node-takes-the-next-job",
    "A worker whose container has run out of memory MUST run the next job, undrained and unrestarted.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def node_takes_the_next_job(cluster: Reconciled) -> None:
    assert _outgrow(cluster, CONTAINED) in ("OUT_OF_MEMORY", "FAILED")

    assert "DRAIN" not in cluster.nodes()[pod_of(cluster, CONTAINED)]["State"]
    assert run_hog(cluster, CONTAINED, asks=MODEST, takes=1) == "COMPLETED"


@check(
    "oom-containment-outlasts-a-reconfigure",
    "Containment MUST still hold after a commit has made slurmd start itself anew.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def containment_outlasts_a_reconfigure(cluster: Reconciled) -> None:
    cluster.deploy({"extra.conf": "MaxArraySize=2002\n"})

    assert _outgrow(cluster, CONTAINED) in ("OUT_OF_MEMORY", "FAILED")


@control(
    "oom-uncontained-container-dies",
    "Without containment, the same job MUST have the kernel kill the whole container.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def uncontained_container_dies(cluster: Reconciled) -> None:
    assert _outgrow(cluster, UNCONTAINED) == "CONTAINER_KILLED"

    container = cluster.workers()[pod_of(cluster, UNCONTAINED)]["status"]["containerStatuses"][0]
    assert container["lastState"]["terminated"]["reason"] == "OOMKilled"
