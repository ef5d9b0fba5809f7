"""Limits in the accounting database, and a partition's lists of who may use it. The replay sees neither."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from reconciler.findings import Finding, Origin, error, first_few, warning
from reconciler.guards.change import Change
from reconciler.guards.hold import ONCE_GONE, Hold, blind
from reconciler.guards.holders import Limits, as_declared
from reconciler.guards.policy import Cause, Policy, default_partition
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.guards.verdict import IF_TRIAL_FAILS
from reconciler.render.accounts import entries_of, origin_key
from reconciler.render.people import groups_in
from reconciler.slurm import conf
from reconciler.slurm.queue import Job, name_jobs

# These decide what a plain job gets.
_MEMORY, _TIME = ("DefMemPerCPU", "DefMemPerNode"), ("DefaultTime", "MaxTime")
_KEYS = ("AccountingStorageEnforce", "AccountingStorageType", "PreemptType", *_MEMORY)
_OPTIONS = ("QOS", "AllowQos", "DenyQos", "AllowAccounts", "DenyAccounts", "Default", *_MEMORY, *_TIME)
# By finding: what would happen.
_SAID = {
    "jobs-would-be-lost": "This would end {jobs} early, by {cause}.",
    "jobs-would-be-stranded": "With this, {jobs} could never start, because of {cause}.",
    "jobs-would-be-preempted": "This would preempt {jobs}, by {cause}.",
}


def bears_on_limits(change: Change) -> bool:
    if not (change.had_slurm and change.known_before) or change.goes_back:
        return False
    if "slurmdbd" not in change.new.value("AccountingStorageType"):
        return False
    was, now = (
        {each.key: (each.account, each.options) for each in entries_of(release.rendered)}
        for release in (change.known_before, change.after)
    )
    return (
        any(was.get(key, (each[0], {})) != each for key, each in now.items())
        or any(change.old.value(key) != change.new.value(key) for key in _KEYS)
        or bool(_partitions_edited(change, _OPTIONS))
        or default_partition(change.old) != default_partition(change.new)
    )


def limit_lowered(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    if not bears_on_limits(change):
        return
    jobs, live = snapshot.unfinished, snapshot.limits
    if isinstance(jobs, Unknown):
        yield blind("could affect the accounting limits", change.at, jobs)
    elif jobs and isinstance(live, Unknown):
        yield blind("could affect the accounting limits", change.at, live)
    elif not isinstance(live, Unknown):
        before, after = _policies(change, snapshot, live, jobs)
        yield from _new_jobs_barred(change, before, after)
        found: dict[tuple[str, str, Origin], list[Job]] = {}
        for id, cause, job in _harmed(before, after, snapshot):
            found.setdefault((id, cause.what, _line_of(change, cause)), []).append(job)
        for (id, what, at), some in found.items():
            message = _SAID[id].format(jobs=name_jobs(some), cause=what)
            yield Hold(error(id, at, message, ONCE_GONE), what, some)


def submissions_stopped(change: Change, snapshot: Snapshot) -> Iterator[Finding]:
    """It is no hold, since that is how a flood of jobs is stopped."""
    jobs, live = snapshot.unfinished, snapshot.limits
    if not bears_on_limits(change) or isinstance(jobs, Unknown) or isinstance(live, Unknown):
        return
    was, now = (each.full() for each in _policies(change, snapshot, live, jobs))
    users: dict[tuple[str, Origin], list[str]] = {}
    for user in sorted(now.keys() - was.keys()):
        users.setdefault((now[user].what, _line_of(change, now[user])), []).append(user)
    for (what, at), some in users.items():
        message = (
            f"The queue has already reached {what}. Until some jobs have ended, Slurm refuses new ones "
            f"under it from {first_few(some, 5)}, also those that a running job submits."
        )
        yield warning(
            "submit-limit-reached", at, message, "Nothing, if that is meant. Otherwise raise the limit."
        )


def _policies(change: Change, snapshot: Snapshot, live: Limits, jobs: Sequence[Job]) -> tuple[Policy, Policy]:
    assert change.known_before
    had, wanted = entries_of(change.known_before.rendered), entries_of(change.after.rendered)
    nodes = [] if isinstance(snapshot.nodes, Unknown) else [*snapshot.nodes.values()]
    return (
        Policy(as_declared(live, had, had), change.old, jobs, snapshot.time, nodes),
        Policy(as_declared(live, had, wanted), change.new, jobs, snapshot.time, nodes),
    )


def _new_jobs_barred(change: Change, before: Policy, after: Policy) -> Iterator[Hold]:
    """The trial's own job meets no database. Shutting some users out is taken as meant."""
    cause = None if change.after.rendered.details.get("trial") else after.bars_everyone()
    if cause and cause.key and not before.bars_everyone():
        message = f"With this, no user could run a plain job, because of {cause.what}."
        finding = error("trial-failed", _line_of(change, cause), message, IF_TRIAL_FAILS)
        yield Hold(finding, cause.what, rejects=True)


def _harmed(before: Policy, after: Policy, snapshot: Snapshot) -> Iterator[tuple[str, Cause, Job]]:
    # Jobs that ask for the same are judged once.
    strands: dict[object, Cause | None] = {}
    waiting = set()
    for job in (each for each in after.jobs if each.is_queued):
        who = job.user, job.account, job.qos, job.partitions, job.reservation
        request = who, job.tres, job.min_memory, job.takes_whole_nodes, job.time_limit
        if request not in strands:
            strands[request] = None if before.strands(job) else after.strands(job)
        if cause := strands[request]:
            yield "jobs-would-be-stranded", cause, job
        elif job.waits_for_nodes:
            waiting |= {(qos, name) for qos in job.qos for name in job.partitions}
    reach = cache(partial(_partitions_of, snapshot))
    for job in (each for each in after.jobs if each.state == "RUNNING"):
        if (cause := after.ends(job)) and not before.ends(job):
            yield "jobs-would-be-lost", cause, job
        for qos, partition in sorted(waiting):
            is_new = after.preempts(qos, job.qos[0]) and not before.preempts(qos, job.qos[0])
            if is_new and partition in {
                *job.partitions,
                *(name for node in job.nodes for name in reach(node)),
            }:
                yield "jobs-would-be-preempted", Cause(f"Preempt of QoS {qos}", ("qos", qos, "")), job
                break


def _partitions_of(snapshot: Snapshot, node: str) -> list[str]:
    found = None if isinstance(snapshot.nodes, Unknown) else snapshot.nodes.get(node)
    return found.partitions if found else []


def _line_of(change: Change, cause: Cause) -> Origin:
    """The entry if it has changed, else the partition if that has, else the key that brings it to bear."""
    assert change.known_before
    had, wanted = (
        [e for e in entries_of(r.rendered) if e.key == cause.key] for r in (change.known_before, change.after)
    )
    if cause.key and had != wanted:
        return change.after.rendered.origins.get(origin_key(cause.key), change.at)
    if cause.partition in _partitions_edited(change, _OPTIONS):
        return change.new.partitions[cause.partition].origin or change.at
    return next(
        (change.line_of(key) for key in _KEYS if change.old.value(key) != change.new.value(key)), change.at
    )


def bears_on_groups(change: Change) -> list[str]:
    """The partitions whose AllowGroups may let in fewer users than now."""
    if not change.known_before or change.goes_back:
        return []
    have_moved = groups_in(change.known_before.rendered.files) != groups_in(change.after.rendered.files)
    edited = _partitions_edited(change, ["AllowGroups"])
    return [
        name
        for name in change.new.partitions
        if _allowed(change.new, name) and (have_moved or name in edited)
    ]


def group_barred(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for name in bears_on_groups(change):
        assert change.known_before
        at, jobs, live = change.new.partitions[name].origin or change.at, snapshot.unfinished, snapshot.groups
        if isinstance(unknown := jobs if isinstance(jobs, Unknown) else live, Unknown):
            yield blind(f"narrows who may use partition {name}", at, unknown)
            continue
        assert not isinstance(jobs, Unknown) and not isinstance(live, Unknown)
        had, wanted = (groups_in(each.rendered.files) for each in (change.known_before, change.after))
        after = {
            user: (each - had.get(user, frozenset())) | wanted.get(user, frozenset())
            for user, each in live.items()
        }
        barred = [
            job
            for job in jobs
            if job.is_queued and name in job.partitions and job.user not in ("root", "slurm")
            if _may_use(change.old, job, live.get(job.user, frozenset()))
            if not _may_use(change.new, job, after.get(job.user, frozenset()))
        ]
        if barred:
            message = _SAID["jobs-would-be-stranded"].format(
                jobs=name_jobs(barred), cause=f"AllowGroups of partition {name}"
            )
            yield Hold(
                error("jobs-would-be-stranded", at, message, ONCE_GONE), f"AllowGroups of {name}", barred
            )


def _may_use(config: conf.Effective, job: Job, groups: frozenset[str]) -> bool:
    return any(not (allowed := _allowed(config, name)) or allowed & groups for name in job.partitions)


def _allowed(config: conf.Effective, partition: str) -> set[str]:
    """Empty if anyone is."""
    line = config.partitions.get(partition)
    text = (line and line.option("AllowGroups")) or "ALL"
    return set() if text.upper() == "ALL" else set(text.split(","))


def _partitions_edited(change: Change, options: Sequence[str]) -> list[str]:
    old, new = change.old.partitions, change.new.partitions
    return [
        name
        for name in new
        if name in old and any(old[name].option(k) != new[name].option(k) for k in options)
    ]
