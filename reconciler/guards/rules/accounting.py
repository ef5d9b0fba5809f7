"""Users, accounts and QoS that jobs or partitions depend on."""

from collections.abc import Callable, Iterable, Iterator

from reconciler.findings import error
from reconciler.guards.change import Change
from reconciler.guards.hold import Hold, blind, names
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.render.accounts import entries_of, missing_qos, qos_to_be_found
from reconciler.slurm.queue import Job, name_jobs
from reconciler.slurm.sacctmgr import Key, describe

_FIX = "It goes ahead once those jobs have ended, or on `slurmcd approve`."


def user_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    had = change.known_before.rendered.details.get("users", {}) if change.known_before else {}
    had = {**had, **snapshot.displaced}
    uids = change.after.rendered.details.get("users", {})
    if not (gone := [name for name, uid in had.items() if uids.get(name) != uid]):
        return
    if isinstance(unfinished := snapshot.unfinished, Unknown):
        yield blind(f"removes or renumbers user {names(gone)}", change.at, unfinished)
        return
    using = _by(unfinished, lambda job: [("user", job.user, "")])
    for name in gone:
        if jobs := using.get(("user", name, "")) or using.get(("user", str(had[name]), "")):
            what = "get another uid" if name in uids else "be removed"
            who = f"{name}, from the directory," if name in snapshot.displaced else name
            message = f"User {who} would {what}, and has {name_jobs(jobs)}."
            yield Hold(error("user-in-use", change.at, message, _FIX), name, jobs)


def entry_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    had = entries_of(change.known_before.rendered) if change.known_before else []
    wanted = {each.key for each in entries_of(change.after.rendered)}
    if not (gone := [each.key for each in had if each.key not in wanted]):
        return
    if isinstance(unfinished := snapshot.unfinished, Unknown):
        yield blind(f"removes {names(map(describe, gone))}", change.at, unfinished)
        return
    using = _by(unfinished, _entries_used_by)
    for key in gone:
        if jobs := using.get(key):
            message = f"The {describe(key)} would be removed, and is used by {name_jobs(jobs)}."
            yield Hold(error("entry-in-use", change.at, message, _FIX), describe(key), jobs)


def qos_missing(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """Slurm 26.05 can neither start nor reconfigure while a partition names one."""
    named = qos_to_be_found(change.after.rendered, change.at)
    if not isinstance(snapshot.lasting_qos, Unknown):
        yield from (
            Hold(missing_qos(name, named[name]), name) for name in named if name not in snapshot.lasting_qos
        )
    # A database that this change brings is asked once it runs, before slurmctld is given the files.
    elif (before := change.known_before) and "ledger" in before.rendered.details:
        for name in sorted(named.keys() - qos_to_be_found(before.rendered, change.at).keys()):
            yield blind(f"names the undeclared QoS {name[:64]}", named[name], snapshot.lasting_qos)


def _entries_used_by(job: Job) -> list[Key]:
    return [("user", job.user, job.account), ("account", job.account, ""), *(("qos", q, "") for q in job.qos)]


def _by(jobs: Iterable[Job], keys_of: Callable[[Job], list[Key]]) -> dict[Key, list[Job]]:
    found: dict[Key, list[Job]] = {}
    for job in jobs:
        for key in keys_of(job):
            found.setdefault(key, []).append(job)
    return found
