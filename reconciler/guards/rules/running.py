"""Keys that Slurm brings to bear on a job only as it runs, which no job in a replay does."""

import math
from collections.abc import Iterator

from reconciler.checks.numbers import integer, seconds
from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import ONCE_GONE, Hold, blind
from reconciler.guards.holders import amounts
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.guards.verdict import IF_TRIAL_FAILS
from reconciler.slurm import conf
from reconciler.slurm.queue import Job, name_jobs
from reconciler.slurm.sstat import Peak

_GRACE, _DEFAULT, _TASKS = "OverTimeLimit", "DefaultTime", "MaxTasksPerNode"
_UNLIMITED = 65_535
# srun alone maps 513 MiB. With less it fails in some runs and not in others, so a probe may well pass.
_SRUN_MIB = 600


def grace_shortened(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Only for jobs that are past their limits already. For the others it is what the commit means."""
    for name, line in change.new.partitions.items():
        grace = _grace(change.new, name)
        if name not in change.old.partitions or grace >= _grace(change.old, name):
            continue
        was = change.old.partitions[name]
        own = line.origin if line.option(_GRACE) or was.option(_GRACE) else None
        at = own or change.line_of(_GRACE)
        if isinstance(jobs := snapshot.unfinished, Unknown):
            yield blind(f"lowers {_GRACE} to {grace}", at, jobs)
        elif late := [
            job
            for job in jobs
            if job.state == "RUNNING" and name in job.partitions
            if snapshot.time - job.started > (seconds(job.time_limit) or math.inf) + 60 * grace
        ]:
            message = f"With {_GRACE}={grace}, this would end {name_jobs(late)}, for being over time."
            yield Hold(error("jobs-would-be-lost", at, message, ONCE_GONE), f"{_GRACE} of {name}", late)


def _grace(config: conf.Effective, partition: str) -> int:
    """In minutes."""
    text = config.partitions[partition].option(_GRACE) or config.value(_GRACE, "0")
    return min(integer(text) or 0, _UNLIMITED)


def no_time_given(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """A queued job that asked for no time shows MaxTime, and takes DefaultTime only as it starts."""
    for name, line in change.new.partitions.items():
        was = change.old.partitions.get(name)
        if not was or seconds(line.option(_DEFAULT) or "") != 0 or seconds(was.option(_DEFAULT) or "") == 0:
            continue
        at, shown = line.origin or change.at, (None, seconds(was.option("MaxTime") or ""))
        if isinstance(jobs := snapshot.unfinished, Unknown):
            yield blind(f"sets {_DEFAULT} to 0", at, jobs)
        elif untimed := [
            job
            for job in jobs
            if job.is_queued and name in job.partitions and seconds(job.time_limit) in shown
        ]:
            message = (
                f"With {_DEFAULT}=0, "
                f"{name_jobs(untimed)} would be killed for being out of time as soon as started."
            )
            yield Hold(error("jobs-would-be-lost", at, message, ONCE_GONE), f"{_DEFAULT} of {name}", untimed)


def fewer_tasks_allowed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Slurm starts such a job, and refuses its steps."""
    was, most = (integer(each.value(_TASKS, "512")) or 0 for each in (change.old, change.new))
    if not change.had_slurm or most >= was:
        return
    at, nodes = change.line_of(_TASKS), [] if isinstance(snapshot.nodes, Unknown) else snapshot.nodes.values()
    # A queued job counts as one node until it is placed, however many it will need.
    cpus = max((int(node.fields.get("CPUTot", 0)) for node in nodes), default=0) or math.inf
    if isinstance(jobs := snapshot.unfinished, Unknown):
        yield blind(f"lowers {_TASKS} to {most}", at, jobs)
    elif over := [
        job for job in jobs if most < min(cpus, job.tasks / (amounts(job.tres).get("node") or 1)) <= was
    ]:
        message = f"With {_TASKS}={most}, srun would fail in {name_jobs(over)}."
        yield Hold(error("jobs-would-be-lost", at, message, ONCE_GONE), _TASKS, over)


def address_space_limited(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """VSizeFactor limits what each new process of a job may map, with or without OverMemoryKill."""
    had, factor = _enforcement(change.old)[1], _enforcement(change.new)[1]
    if not change.had_slurm or change.goes_back:
        return
    key, default = _default_memory(change.new)
    at, too_little = (
        change.line_of("VSizeFactor" if factor < had else key),
        f"under {_SRUN_MIB} MiB of address space",
    )
    is_plain = not change.after.rendered.details.get("trial")
    if is_plain and default * factor < _SRUN_MIB <= _default_memory(change.old)[1] * had:
        message = (
            f"With this, VSizeFactor and {key} leave a plain job {too_little}, in which srun often fails."
        )
        yield Hold(error("trial-failed", at, message, IF_TRIAL_FAILS), "VSizeFactor", rejects=True)
    if factor >= had:
        return
    if isinstance(jobs := snapshot.unfinished, Unknown):
        yield blind("lowers VSizeFactor", at, jobs)
    elif tight := [job for job in jobs if _memory(job) * factor < _SRUN_MIB <= _memory(job) * had]:
        message = f"VSizeFactor would leave {name_jobs(tight)} {too_little}, in which srun often fails."
        yield Hold(error("jobs-would-be-lost", at, message, ONCE_GONE), "VSizeFactor", tight)


def _default_memory(config: conf.Effective) -> tuple[str, float]:
    """The key that decides it for a job of one CPU, and the MiB. With neither, it is the whole node."""
    key = "DefMemPerNode" if integer(config.value("DefMemPerNode", "0")) else "DefMemPerCPU"
    return key, integer(config.value(key, "0")) or math.inf


def bears_on_memory(change: Change) -> bool:
    (was_on, had), (is_on, factor) = _enforcement(change.old), _enforcement(change.new)
    return change.had_slurm and is_on and (not was_on or factor < had)


def memory_enforced(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if not bears_on_memory(change):
        return
    key = "VSizeFactor" if _enforcement(change.old)[0] else "JobAcctGatherParams"
    at, jobs, peaks = change.line_of(key), snapshot.unfinished, snapshot.memory
    if isinstance(jobs, Unknown):
        yield blind("ends jobs that are over their memory", at, jobs)
    elif not isinstance(peaks, Unknown):
        factor = _enforcement(change.new)[1]
        if over := [job for job in jobs if job.record in peaks and _is_over(job, peaks[job.record], factor)]:
            message = f"This would end {name_jobs(over)}, for using more memory than was asked for."
            yield Hold(error("jobs-would-be-lost", at, message, ONCE_GONE), "OverMemoryKill", over)
    elif any(job.state == "RUNNING" for job in jobs):
        yield blind("ends jobs that are over their memory", at, peaks)


def _enforcement(config: conf.Effective) -> tuple[bool, float]:
    """Whether slurmd kills by memory, and how many times its real memory a job may have as virtual."""
    is_on = "overmemorykill" in config.value("JobAcctGatherParams").lower().split(",")
    return is_on, (integer(config.value("VSizeFactor", "0")) or math.inf) / 100


def _is_over(job: Job, peak: Peak, factor: float) -> bool:
    return peak.real > _memory(job) or peak.virtual > _memory(job) * factor


def _memory(job: Job) -> float:
    """On each of its nodes."""
    size = amounts(job.tres)
    return (size.get("mem") or math.inf) / (size.get("node") or 1)
