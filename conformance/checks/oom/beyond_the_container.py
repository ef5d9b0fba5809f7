import shlex
from dataclasses import dataclass
from functools import cache

from conformance.checks.oom.workers import (
    CONTAINED,
    MODEST,
    ON_CGROUP_V2,
    TOO_MUCH,
    UNCONTAINED,
    pod_of,
    run_hog,
)
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control

_KILLED_ALONE = ("OUT_OF_MEMORY", "FAILED")
# The kernel's count of kills in the container, then the processes of slurmd and of what copies its log.
_CENSUS = """grep -w oom_kill /sys/fs/cgroup/memory.events | cut -d' ' -f2
    grep -lsxE 'slurmd(-wlm)?|tail' /proc/[0-9]*/comm || true"""


@dataclass(frozen=True)
class Incident:
    fate: str
    kills: int = 0
    lost: frozenset[str] = frozenset()
    neighbour_survived: bool = False
    node_state: str = ""


def _outgrow(cluster: Reconciled, node_set: str) -> str:
    """The job stays within its --mem, so only the container's limit can stop it."""
    return run_hog(cluster, node_set, asks=2 * TOO_MUCH, takes=TOO_MUCH)


def _census(cluster: Reconciled) -> list[str]:
    """Taken by a job, since an emulated kubelet on a busy machine can be too slow for an exec."""
    return cluster.sh(f"srun --partition={CONTAINED} --mem={MODEST} sh -c {shlex.quote(_CENSUS)}").split()


@cache
def _incident(cluster: Reconciled) -> Incident:
    """One for three checks, since an emulated node thrashes for a long while before it kills.

    The worker has been reconfigured first, which starts slurmd anew and must not undo anything.
    """
    pod = pod_of(cluster, CONTAINED)
    cluster.deploy({"extra.conf": "MaxArraySize=2002\n"})
    neighbour = start_witness(cluster, f"--partition={CONTAINED} --mem={MODEST}")
    kills_before, *before = _census(cluster)
    assert before, "The census finds no slurmd, and so could not miss one."
    if (fate := _outgrow(cluster, CONTAINED)) not in _KILLED_ALONE:
        return Incident(fate)
    kills, *after = _census(cluster)
    lost = frozenset(before) - frozenset(after)
    survived = has_survived(cluster, neighbour)
    return Incident(fate, int(kills) - int(kills_before), lost, survived, cluster.nodes()[pod]["State"])


@check(
    "oom-job-over-the-container",
    "A job that outgrows its worker's container MUST be killed alone, with slurmd alive and no restart.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def job_over_the_container(cluster: Reconciled) -> None:
    incident = _incident(cluster)

    assert incident.fate in _KILLED_ALONE
    assert incident.kills > 0
    assert not incident.lost


@check(
    "oom-neighbour-survives",
    "Another job on the same worker MUST run on when one outgrows the container.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def neighbour_survives(cluster: Reconciled) -> None:
    assert _incident(cluster).neighbour_survived


@check(
    "oom-node-takes-the-next-job",
    "A worker whose container has run out of memory MUST run the next job, undrained and unrestarted.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def node_takes_the_next_job(cluster: Reconciled) -> None:
    assert _incident(cluster).fate in _KILLED_ALONE
    assert "DRAIN" not in _incident(cluster).node_state
    assert run_hog(cluster, CONTAINED, asks=MODEST, takes=1) == "COMPLETED"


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
