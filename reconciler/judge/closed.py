"""Closing a partition, or keeping it for some, is meant. Nothing holds it, so the status tells."""

from collections.abc import Iterator, Sequence

from reconciler.checks.values import TRUE
from reconciler.findings import Finding, Origin, warning
from reconciler.judge.edits import Setup
from reconciler.slurm.conf import Directive
from reconciler.slurm.queue import Job, name_jobs

_WHO = ("AllocNodes", "AllowAccounts", "AllowGroups", "AllowQos", "DenyAccounts", "DenyQos")
_IF_MEANT = "Nothing, if that is meant."


def closed_partitions(
    today: Setup, commit: Setup, jobs: Sequence[Job], fallback: Origin
) -> Iterator[Finding]:
    # One in the state DRAIN takes no new job, but still starts those that it has.
    stopped = {
        name for name, line in commit.config.partitions.items() if _state(line) in ("DOWN", "INACTIVE")
    }
    for name, line in commit.config.partitions.items():
        if (was := today.config.partitions.get(name)) is None:
            continue
        at = line.origin or fallback
        if _state(line) not in ("UP", _state(was)):
            waiting = [
                job
                for job in jobs
                if job.is_queued and name in job.partitions and stopped >= {*job.partitions}
            ]
            left = f", which has left {name_jobs(waiting)} waiting" if waiting else ""
            fix = f"{_IF_MEANT} `scontrol update JobId=ID Partition=NAME` moves a job."
            yield warning("partition-closed", at, f"Partition {name} is now {_state(line)}{left}.", fix)
        lists = [key for key in _WHO if line.option(key) not in (None, "ALL", was.option(key))]
        if lists and (line.option("Default") or "").lower() in TRUE:
            message = (
                f"{lists[0]} now decides who may use the default partition, {name}. That is untested, "
                "since slurmcd's test controller knows none of your users."
            )
            fix = f"{_IF_MEANT} Submit a job as an ordinary user, to see that it is accepted."
            yield warning("partition-restricted", at, message, fix)


def _state(line: Directive) -> str:
    return (line.option("State") or "UP").upper()
