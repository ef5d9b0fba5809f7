"""Closing a partition by name is meant. The replay passes over it, and the status says who now waits."""

from collections.abc import Iterator, Sequence

from reconciler.findings import Finding, Origin, warning
from reconciler.judge.edits import Setup
from reconciler.slurm.queue import Job, name_jobs


def closed_partitions(
    today: Setup, commit: Setup, jobs: Sequence[Job], fallback: Origin
) -> Iterator[Finding]:
    closed = _closed(commit)
    for name in sorted(closed - _closed(today)):
        line = commit.config.partitions[name]
        if waiting := [
            job for job in jobs if job.is_queued and name in job.partitions and closed >= {*job.partitions}
        ]:
            message = f"Closing partition {name} has left {name_jobs(waiting)} waiting until it is opened."
            fix = "Nothing, if that is meant. `scontrol update JobId=ID Partition=NAME` moves a job."
            yield warning("partition-closed", line.origin or fallback, message, fix)


def _closed(setup: Setup) -> set[str]:
    """One in the state DRAIN takes no new job, but still starts those that it has."""
    states = {name: (line.option("State") or "").upper() for name, line in setup.config.partitions.items()}
    return {name for name, state in states.items() if state in ("DOWN", "INACTIVE")}
