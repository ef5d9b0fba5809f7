"""What a look adds to a watch, and whether that makes the change a bad one. Nothing here acts."""

from collections import Counter

from reconciler.probe.look import Look
from reconciler.slurm.queue import Job, is_contended
from reconciler.state.watch import Watch

# A batch job that has run for this long is past its prologs.
_STARTED_SECONDS = 3
# On an idle node that is kept for it, a job starts within one round of the backfill scheduler.
_START_SECONDS = 90
# Two probes that hang must still end before a change's deadline does.
_END_SECONDS = 400
# How long a change is watched once every set has passed a probe, and otherwise.
AFTER_PROBES_SECONDS = 600
MOST_SECONDS = 24 * 3600


def take_in(watch: Watch, look: Look) -> list[str]:
    """Brings the watch up to date. Returns the probes that are given up, to be cancelled."""
    if not watch.loaded_at:
        watch.loaded_at, watch.until = look.now, look.now + MOST_SECONDS
    watch.failed |= look.drained_since(watch.since)
    given_up = _take_in_probes(watch, look)
    started = look.started_since(watch.loaded_at)
    watch.is_wary |= bool(look.held_since(watch.loaded_at)) or any(map(_may_not_have_started, started))
    by_probe = {look.set_of.get(name) for name in watch.passed}
    by_users = set() if watch.is_control else {look.set_of.get(name) for name in _ran_on(watch, look)}
    untried = {look.set_of[name] for name in look.usable if name not in watch.failed}
    was_unproved, watch.unproved = (
        watch.unproved,
        [name for name in watch.unproved if name in untried - by_probe - by_users],
    )
    if was_unproved and not watch.unproved and by_probe.issuperset(untried & {*was_unproved}):
        watch.until = min(watch.until, look.now + AFTER_PROBES_SECONDS)
    watch.tries = {
        name: each
        for name, each in watch.tries.items()
        if each.job or look.set_of.get(name) in watch.unproved
    }
    return given_up


def _take_in_probes(watch: Watch, look: Look) -> list[str]:
    jobs, given_up = {job.id: job for job in look.jobs}, []
    for name, each in [pair for pair in watch.tries.items() if pair[1].job]:
        job, age = jobs.get(each.job), look.now - each.since
        if job and name in look.nodes and name not in watch.failed:
            if failure := _failure_of(job, name, age, look):
                watch.failed[name] = failure
            elif job.state == "COMPLETED":
                watch.passed.append(name)
            elif job.is_queued and not is_contended(job.reason) and job.reason != "Reservation":
                watch.refused[look.set_of[name]] = f"it would wait for {job.reason}"
            elif not job.ended and not (job.is_queued and (age > _START_SECONDS or name not in look.usable)):
                continue
        given_up += [job.id] if job and not job.ended else []
        del watch.tries[name]
    return given_up


def _failure_of(probe: Job, node: str, age: int, look: Look) -> str:
    """One that times out has outlasted the gate, as when slurmcd was away, and is merely run again."""
    if probe.is_queued:
        is_late = age > _START_SECONDS and is_contended(probe.reason) and look.is_idle(node)
        return f"a job did not start there in {_START_SECONDS} s" if is_late else ""
    if probe.ended:
        return (
            ""
            if probe.state in ("COMPLETED", "PREEMPTED", "TIMEOUT")
            else f"the probe was {probe.state}, {probe.reason}"
        )
    if not look.nodes[node].responds:
        return "slurmd stopped answering as it ran the probe"
    return f"the probe did not end in {_END_SECONDS} s" if age > _END_SECONDS else ""


def _may_not_have_started(job: Job) -> bool:
    return job.state in ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY")


def _ran_on(watch: Watch, look: Look) -> set[str]:
    """The nodes on which a user's job has started well since the change."""
    jobs = [
        job
        for job in look.started_since(watch.loaded_at)
        if job.state == "COMPLETED"
        or (job.state == "RUNNING" and job.reason != "Prolog" and look.now - job.started >= _STARTED_SECONDS)
    ]
    return {name for job in jobs if watch.failed.keys().isdisjoint(job.nodes) for name in job.nodes}


def is_bad(watch: Watch, look: Look) -> bool:
    """One sick node is not a bad change, unless there is no other. Nor are a few among many that work."""
    working = ({*watch.passed} | _ran_on(watch, look)) - watch.failed.keys()
    if watch.failed and not working:
        return len(watch.failed) > 1 or watch.failed.keys() >= {*look.usable}
    failed, passed = (Counter(look.set_of.get(name) for name in some) for some in (watch.failed, working))
    return any(count >= max(2, passed[name]) for name, count in failed.items())
