"""What real workers do with a queue, seen through Slurm's own commands. It shares no code with the replay."""

import random
import shlex
import time
from dataclasses import dataclass

from conformance.search.subject import Subject

_SBATCH = "setpriv --reuid=2001 --regid=2001 --init-groups sbatch --parsable --chdir=/tmp -o /dev/null"
# It ends well on a signal, so that nothing needs to reach the worker.
_RUNS_ON = "trap 'exit 0' USR1; while :; do sleep 600 & wait; done"
_RUNNING: tuple[list[str], ...] = (
    ["-p main -N2 --exclusive --time=600"],
    ["-p side -N2 --exclusive --licenses=lic:2"],
    ["-p main --exclusive --gres=nic:2 --time=90", "-p side --exclusive --mem=300"],
    # These leave a worker idle, so the queued jobs wait for them by a dependency.
    ["-p side --exclusive --time=600"],
    ["-p main -n1"],
    [],
)
_QUEUED = (
    "-p side -N2 --time=60 --mem=100",
    "-p main --constraint=ssd",
    "-p hi",
    "-p hi --exclusive --time=2",
    "-p main --licenses=lic:4",
    "-p side --mem=300",
    "-p main -n4",
    "-p side --cpus-per-task=2 --mem-per-cpu=100",
    "-p main --gres=nic:2",
    "-p side,hi --time=30",
    "-p main --array=200-201",
    "-p side --hold --time=1-0",
    "",
)
# With --array, squeue would leave out the queued tasks that are past MaxArraySize.
_LIST = "squeue -a -h -t all -u ada -o '%F %T %r'"
_BUSY = ("RUNNING", "COMPLETING", "CONFIGURING")
_IN_TURN = ("None", "Priority", "Resources", "Nodes required", "ReqNodeNotAvail", "Dependency", "Prolog")
# With nothing running: how long a job may wait for its turn, and for any other reason.
_PATIENCE, _SHORT_PATIENCE = 75, 8

# The options of those to run, and of those to queue.
Jobs = tuple[list[str], list[str]]


@dataclass
class Queue:
    running: list[str]
    queued: list[str]
    # The records that earlier cases have left.
    earlier: set[str]


def any_jobs(rng: random.Random, has_accounting: bool) -> Jobs:
    low, high = (" --qos=low", " --qos=high") if has_accounting else ("", "")
    first = [each + low for each in rng.choice(_RUNNING)]
    then = rng.sample(_QUEUED, rng.randint(2, 4)) if first else []
    return first, [each + rng.choice([low, high]) for each in then]


def fill(cluster: Subject, first: list[str], then: list[str]) -> Queue:
    def submit(lines: list[str], command: str) -> list[str]:
        return cluster.sh(
            " &&\n".join([":", *(f"{_SBATCH} {each} --wrap {shlex.quote(command)}" for each in lines)])
        ).split()

    earlier = {*_jobs(cluster)}
    running = submit(first, _RUNS_ON)
    cluster.eventually(
        lambda: all(cluster.jobs()[each] == "RUNNING" for each in running), "the first jobs", 60
    )
    is_full = len(first) == 2 or any("-N2" in each for each in first)
    after = "" if is_full or not running else f" --dependency=afterany:{running[0]}"
    return Queue(running, submit([each + after for each in then], "srun true"), earlier)


def harm_to(cluster: Subject, queue: Queue, dwell: float) -> str:
    """Lets the queue run its course, with a new job at its end. Returns the first harm, if there is any."""
    end = time.monotonic() + dwell
    while time.monotonic() < end:
        cluster.tend()
        time.sleep(1)
    jobs = _jobs(cluster)
    for id in queue.running:
        if jobs.get(id, [("gone", "")])[0][0] != "RUNNING":
            return f"running job {id} is {jobs.get(id, 'gone')}"
        # The job that took its place may have come and gone.
        if "SuspendTime=None" not in cluster.sh(f"scontrol -o show job {id}"):
            return f"running job {id} was suspended"
    if missing := [id for id in queue.queued if id not in jobs]:
        return f"queued job {missing[0]} is gone"
    held = [id for id in queue.queued if jobs[id][0][1] == "JobHeldUser"]
    signal = f"scancel --batch --signal=USR1 {' '.join(queue.running)}" if queue.running else ":"
    cluster.sh(f"{signal}; {'scontrol release ' + ','.join(held) if held else ':'}", check=False)
    new = f"timeout 20 {_SBATCH} --wrap 'srun true' 2>&1 | tail -n 1"
    answer = cluster.sh(new, check=False)
    ids = [*queue.running, *queue.queued, *[answer] * answer.isdigit()]
    refusal = "" if answer.isdigit() else f"a new job is refused: {answer}"
    return _to_the_end(cluster, ids) or _closed_nodes(cluster) or refusal


def left_by_a_rollback(cluster: Subject, queue: Queue) -> str:
    """A job that the commit has cost before it was undone, or a node that is still out of service."""
    for id, tasks in _jobs(cluster).items():
        for state, reason in tasks if id not in queue.earlier else ():
            if state not in (*_BUSY, "PENDING", "COMPLETED") or "requeued held" in reason:
                return f"job {id} {state} {reason}"
    return _closed_nodes(cluster)


def _to_the_end(cluster: Subject, ids: list[str]) -> str:
    start = since = time.monotonic()
    left: dict[str, list[tuple[str, str]]] = {id: [] for id in ids}
    patience = _SHORT_PATIENCE
    while True:
        cluster.tend()
        jobs, now = _jobs(cluster), time.monotonic()
        # With a short MinJobAge, one that has been seen to run may be forgotten.
        before, left = (
            left,
            {id: jobs[id] for id in left if any(each[0] != "COMPLETED" for each in jobs.get(id, []))},
        )
        tasks = [(id, *each) for id, some in left.items() for each in some if each[0] != "COMPLETED"]
        is_rolling = cluster.last is not None and cluster.last.state == "Applying"
        if failed := [each for each in tasks if each[1] not in (*_BUSY, "PENDING", "SUSPENDED")]:
            return f"job {' '.join(failed[0])}"
        if not tasks and not is_rolling:
            return ""
        if before != left or is_rolling or any(each[1] in _BUSY for each in tasks):
            since = now
        # Slurm takes up to a minute to see that a node which was defined anew is back.
        patience = _PATIENCE if is_rolling else patience
        stuck = [each for each in tasks if not each[2].startswith((*_IN_TURN, "BeginTime"))]
        if now > min(since + (patience if stuck else _PATIENCE), start + 3 * _PATIENCE):
            return f"job {' '.join((stuck or tasks or [('-', 'waits', 'for a roll')])[0])}"
        if "Prolog" in (closed := _closed_nodes(cluster) if now > start + 5 else "") or "Epilog" in closed:
            return closed
        time.sleep(1)


def _jobs(cluster: Subject) -> dict[str, list[tuple[str, str]]]:
    """By job: the state and reason of each of its tasks."""
    jobs: dict[str, list[tuple[str, str]]] = {}
    for line in cluster.sh(f"timeout 20 {_LIST}").splitlines():
        id, state, reason = line.split(" ", 2)
        jobs.setdefault(id, []).append((state, reason))
    return jobs


def _closed_nodes(cluster: Subject) -> str:
    """Less those that slurmcd has drained, as for a roll."""
    closed = [
        each for each in cluster.sh("sinfo -a -h -N -R -o '%N: %E'").splitlines() if "slurmcd: " not in each
    ]
    return closed[0] if closed else ""


def clear(cluster: Subject) -> None:
    """No job, no reservation, and every node in service."""
    script = """scancel --user=ada; scancel --user=root; scontrol delete Reservation=slurmcd-gate
        for node in $(sinfo -a -h -N -R -o %N); do scontrol update NodeName=$node State=RESUME; done
        squeue -a -h -o %i; sinfo -a -h -N -o %t | sort -u"""
    cluster.eventually(lambda: cluster.sh(script, check=False) == "idle", "the cluster to be idle", 60)
