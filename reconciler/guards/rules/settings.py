"""Keys of slurm.conf whose change Slurm takes with exit 0, and loses jobs or state by."""

from collections.abc import Iterator

from reconciler.checks.numbers import integer
from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import OR_APPROVE, Hold, blind, every_partition
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.slurm.queue import name_jobs

# Each key has Slurm's default.
_MAX_JOBS = {"MaxJobCount": "10000"}
_UNSAFE_UNDER_JOBS = {
    "AuthType": "auth/munge",
    "CredType": "cred/munge",
    "ProctrackType": "proctrack/cgroup",
    "SelectType": "select/cons_tres",
    "SwitchType": "switch/none",
}
_HOLDS_THE_STATE = {"ClusterName": "", "StateSaveLocation": "/var/spool"}


def too_few_job_records(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for key, live, new in _changed(change, snapshot, _MAX_JOBS):
        limit, at = integer(new) or int(_MAX_JOBS[key]), change.line_of(key)
        if limit >= (integer(live) or int(_MAX_JOBS[key])):
            continue
        if isinstance(jobs := snapshot.jobs, Unknown):
            yield blind(f"lowers MaxJobCount to {limit}", at, jobs, every_partition)
        # Slurm 24.11 loses a job even when the queue is exactly as long as the limit.
        elif (count := sum(job.records for job in jobs)) >= limit:
            message = (
                f"MaxJobCount would be {limit}, and Slurm holds {count} jobs, so it would forget some of "
                f"{name_jobs(jobs[::-1])}."
            )
            fix = f"Set it above {count}, or wait for the queue to shorten, {OR_APPROVE}."
            yield Hold(error("queue-exceeds-limit", at, message, fix), str(limit), jobs)


def state_left_behind(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for key, live, new in _changed(change, snapshot, _HOLDS_THE_STATE):
        if isinstance(jobs := snapshot.unfinished, Unknown):
            yield blind(f"changes {key} to {new}", change.line_of(key), jobs, every_partition)
            continue
        named = f"{name_jobs(jobs)}, " if jobs else ""
        message = (
            f"{key} would go from {live} to {new}, so slurmctld could not use its saved state, "
            f"and would lose {named}job ids, reservations and drains."
        )
        finding = error("state-left-behind", change.line_of(key), message, f"Keep {live}, {OR_APPROVE}.")
        yield Hold(finding, f"{key}={new}", jobs)


def unsafe_under_jobs(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for key, live, new in _changed(change, snapshot, _UNSAFE_UNDER_JOBS):
        if isinstance(jobs := snapshot.unfinished, Unknown):
            yield blind(f"changes {key} to {new}", change.line_of(key), jobs, every_partition)
        elif jobs:
            message = f"{key} would go from {live} to {new}, which {name_jobs(jobs)} may not survive."
            fix = f"It goes ahead once the queue is empty; wait for that, {OR_APPROVE}."
            yield Hold(error("unsafe-under-jobs", change.line_of(key), message, fix), f"{key}={new}", jobs)


def _changed(change: Change, snapshot: Snapshot, defaults: dict[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each key that changes, with its old and new values."""
    for key, default in defaults.items():
        if not isinstance(snapshot.config, Unknown):
            live = snapshot.config.get(key, "(null)").replace("(null)", default)
        elif change.had_slurm:
            live = change.old.value(key, default)
        else:
            continue
        if _plain(key, live) != _plain(key, new := change.new.value(key, default)):
            yield key, live, new


def _plain(key: str, value: str) -> str:
    # A plugin may be named with or without its kind, and Slurm lower-cases the cluster's name.
    return value.rstrip("/") if key == "StateSaveLocation" else value.rpartition("/")[2].lower()
