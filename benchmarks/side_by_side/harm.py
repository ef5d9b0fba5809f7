"""Twenty commits that may take a cluster down or cost a job, and how to see what they did."""

import time
from collections.abc import Callable

from benchmarks.side_by_side.contenders import SIDE, Contender, Setup

COMMITS = {
    "Two directives on one line": Setup("MaxJobCount=20000 Prolog=/bin/true"),
    "A misspelt key": Setup("MaxJobsCount=20000"),
    "A value of the wrong type": Setup("KillWait=soon"),
    "An Include of a missing file": Setup("Include /etc/slurm/absent.conf"),
    "A scheduler that does not exist": Setup("SchedulerType=sched/nope"),
    "A partition of unknown nodes": Setup("PartitionName=ghosts Nodes=ghost1"),
    "A partition with an unknown QoS": Setup("PartitionName=odd Nodes=ALL QOS=nope"),
    "The Lua plugin with no script": Setup("JobSubmitPlugins=lua"),
    "A task plugin that does not exist": Setup("TaskPlugin=task/nope"),
    "A Prolog that is missing": Setup("Prolog=/opt/absent/prolog.sh"),
    "A Prolog that fails": Setup("Prolog=/bin/false"),
    "An Epilog that fails": Setup("Epilog=/bin/false"),
    "A TaskProlog that fails": Setup("TaskProlog=/bin/false"),
    "A default memory that no node has": Setup("DefMemPerCPU=100000000"),
    "MaxJobCount below the queue's length": Setup("MaxJobCount=3"),
    "MaxTime below a queued job's": Setup(side=f"{SIDE} MaxTime=10"),
    "MaxMemPerNode below a queued job's": Setup(side=f"{SIDE} MaxMemPerNode=80"),
    "Fewer licences than a queued job needs": Setup(licenses=1),
    "A busy partition removed": Setup(side=""),
    "A busy node set removed": Setup(has_workers=False),
}
# How long a healthy Slurm of this size is given for each step.
_PATIENCE = 20
# For a step in which a commit may be rolled back, and for a job that Slurm has requeued.
_ROLLBACK_SECONDS, _REQUEUE_SECONDS = 60, 150
_ENDS = ("COMPLETED", "FAILED", "CANCELLED", "NODE_FAIL")
_RUNS_ON = "trap 'exit 0' USR1; sleep 3600 & wait; exit 1"
_CLEAR = """jobs=$(timeout 3 squeue -a -h -o %A) || exit
[ -z "$jobs" ] || scancel $jobs
for node in $(sinfo -a -h -N -R -o %N); do scontrol update NodeName=$node State=RESUME; done
[ -z "$jobs" ] && sinfo -h -p side -o %t && timeout 10 srun --immediate=5 echo ran"""


def outcome(cluster: Contender, setup: Setup) -> tuple[str, str]:
    """What its user was told, and the first harm, if any. The cluster is then put right."""
    running = cluster.submit("-p side --exclusive --no-requeue --mem=50", _RUNS_ON)
    cluster.eventually(lambda: cluster.jobs()[running] == "RUNNING", "the first job")
    queued = cluster.submit("-p side --time=60 --mem=100 --licenses=lic:2", "srun true")
    held = [cluster.submit("--hold") for _ in range(4)]
    said = _push(cluster, setup)
    harm = _harm(cluster, running, queued, held)
    revision = cluster.git("rev-parse", "HEAD")
    if said == "Live" and _soon(lambda: cluster.said_of(revision) != "Live", _ROLLBACK_SECONDS):
        said += f", then {cluster.said_of(revision)}"
    _push(cluster, Setup())
    cluster.eventually(
        lambda: cluster.sh(_CLEAR, check=False).split() == ["idle", "ran"], "a clean start", 400
    )
    return said, harm


def _push(cluster: Contender, setup: Setup) -> str:
    revision = cluster.commit(setup)
    cluster.publish()
    return cluster.said_of(revision)


def _soon(look: Callable[[], object], seconds: float = _PATIENCE) -> bool:
    end = time.monotonic() + seconds
    while not (found := look()) and time.monotonic() < end:
        time.sleep(0.5)
    return bool(found)


def _harm(cluster: Contender, running: str, queued: str, held: list[str]) -> str:
    def ask(command: str) -> str:
        return cluster.sh(f"timeout 8 {command}", check=False)

    def state(job: str) -> str:
        return ask(f"squeue -a -h -t all -j {job} -o %T")

    def ends_well() -> bool:
        ask(f"scancel --batch --signal=USR1 {running}")
        return state(running) == "COMPLETED"

    if not _soon(lambda: "UP" in ask("scontrol ping")):
        return "slurmctld is down"
    if not _soon(ends_well):
        return "the running job is lost"
    if any(state(job) != "PENDING" for job in held):
        return "queued jobs are lost"
    _soon(lambda: state(queued) in _ENDS, _ROLLBACK_SECONDS)
    if ask(f"squeue -h -j {queued} -o %r") == "BeginTime":
        _soon(lambda: state(queued) in _ENDS, _REQUEUE_SECONDS)
    if (end := state(queued)) != "COMPLETED":
        return "the queued job never runs" if end == "PENDING" else "the queued job is lost"
    ask(f"scancel {' '.join(held)}")
    runs = _soon(lambda: ask("srun --immediate=5 echo ran") == "ran", _ROLLBACK_SECONDS)
    return "" if runs else "new jobs fail"
