"""Partitions. Slurm purges the jobs of one that goes, and exits 0."""

from collections.abc import Iterator

from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import OR_APPROVE, Hold, blind
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm.queue import name_jobs


def partition_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Those made with scontrol too, which any reconfigure removes."""
    live = change.old.partitions if isinstance(snapshot.partitions, Unknown) else snapshot.partitions
    for name in [name for name in live if name not in change.new.partitions]:
        line = change.old.partitions.get(name)
        at = (line and line.origin) or change.at
        if isinstance(snapshot.jobs, Unknown):
            yield blind(f"removes partition {name}", at, snapshot.jobs, name.__eq__)
        elif jobs := [job for job in snapshot.jobs if name in job.partitions and not job.is_probe]:
            message = f"Partition {name} would be removed, and with it {name_jobs(jobs)}."
            fix = f"Keep the partition until its jobs have ended and MinJobAge has passed, {OR_APPROVE}."
            yield Hold(error("partition-in-use", at, message, fix), name, jobs)
