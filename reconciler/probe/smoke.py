"""The smoke job: the user's own batch script, which must succeed before other clusters follow."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from reconciler.cluster.controller import Controller
from reconciler.findings import Trouble
from reconciler.probe.look import is_requeued
from reconciler.probe.slurm import LiveSlurm
from reconciler.slurm.queue import SMOKE, Job
from reconciler.slurm.scontrol import parse_records

# For a script that names no time limit, where its partition has none either.
_MOST_SECONDS = 3600
_HOPELESS = re.compile("Partition(TimeLimit|NodeLimit|Config)|BadConstraints|PerJob|Invalid|NeverSatisfied")


@dataclass(frozen=True)
class Result:
    state: Literal["queued", "running", "passed", "failed", "forgotten"]
    # It finishes "the smoke job, which ...".
    note: str = ""


def submit(slurm: LiveSlurm, script: str) -> str:
    """Returns the job's id. Raises `Trouble` with Slurm's words if it is refused."""
    options = [
        "--parsable",
        "--requeue",
        f"--job-name={SMOKE}",
        "--chdir=/tmp",
        f"--output=/tmp/{SMOKE}-%j.out",
    ]
    command = f"unset SLURM_CONF\nprintf %s {shlex.quote(script)} | {shlex.join(['sbatch', *options])}"
    return slurm.as_whoever_may(command).split()[-1].partition(";")[0]


def look(controller: Controller, job: str) -> Result:
    try:
        now, _, shown = controller.ask(f"date +%s; scontrol -o show job {shlex.quote(job)}").partition("\n")
    except Trouble as why:
        if "invalid job id" not in str(why).lower():
            raise
        return Result("forgotten")
    return result_of([each for each in parse_records(shown) if each.get("JobName") == SMOKE], int(now))


def result_of(records: list[dict[str, str]], now: int) -> Result:
    """An array has a record for each task, and all must succeed."""
    results = [_of_one(each, now) for each in records]
    order = ("failed", "running", "queued", "passed")
    return min(results, key=lambda each: order.index(each.state), default=Result("forgotten"))


def _of_one(record: dict[str, str], now: int) -> Result:
    id, state, reason = record["JobId"], record["JobState"], record.get("Reason", "").replace("_", " ")
    output = f"; see /tmp/{SMOKE}-{id}.out on {record['BatchHost']}" if "BatchHost" in record else ""
    code = record.get("ExitCode", "").partition(":")[0]
    if state == "COMPLETED":
        return Result("passed")
    if Job(id=id, state=state).ended:
        return Result("failed", f"has ended {state} (job {id}, exit code {code}){output}")
    if state == "PENDING" and is_requeued(reason):
        return Result("failed", f"could not be launched as job {id} ({reason})")
    if state == "PENDING" and _HOPELESS.search(reason):
        return Result("failed", f"could never start (job {id}, {reason})")
    if state == "PENDING":
        return Result("queued", f"is queued as job {id}" + f" ({reason})" * (reason != "None"))
    started = record.get("StartTime", "")
    if record.get("TimeLimit") == "UNLIMITED" and started.isdigit() and now - int(started) > _MOST_SECONDS:
        return Result("failed", f"has run for an hour as job {id}, with no time limit of its own{output}")
    return Result("running", f"is running as job {id}")
