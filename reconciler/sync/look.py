"""Gathering what the guards go by. It decides nothing and writes nothing, so `diff` uses it too."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from reconciler.cluster.stops import Waiting
from reconciler.findings import Refusal, Trouble
from reconciler.guards.change import Change
from reconciler.guards.holders import BUILT_IN
from reconciler.guards.rules.limits import bears_on_groups, bears_on_limits
from reconciler.guards.rules.running import bears_on_memory
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.kube.ref import Ref
from reconciler.state.release import Release
from reconciler.sync.context import Attempt
from reconciler.targets.base import Target

T = TypeVar("T")
# An object of one of these kinds may be running Slurm.
_WORKLOADS = {"Controller", "DaemonSet", "Deployment", "NodeSet", "SlurmCluster", "StatefulSet"}


def change_of(attempt: Attempt) -> Change:
    context, record, release = attempt.context, attempt.context.record, attempt.release
    # Slurm may have taken up an earlier commit that never got as far as being verified.
    overtaken = context.release(record.loaded) if record.loaded != release.digest else None
    active, at = overtaken or context.release(record.active), context.site.origin
    if attempt.removal:
        return Change(before=None, after=release, at=at, reconfigures=False, removal=attempt.removal)
    before = active or _without_a_release(attempt)
    return Change(
        before=before,
        after=release,
        at=at,
        target_at=attempt.target_at,
        reconfigures=not record.has_loaded(release.digest) or attempt.plan.reconfigures,
        writes=attempt.plan.writes,
        objects_before=[*map(Ref.of, active.rendered.objects)]
        if active
        else record.inventory
        if before
        else [],
        ours=[each for each in (overtaken, *map(context.release, (record.active, record.pending))) if each],
        goes_back=attempt.goes_back,
        upgrade_errors=attempt.upgrade_errors,
    )


def _without_a_release(attempt: Attempt) -> Release | Unknown | None:
    """For a cluster that is new, is being taken over, or has lost its stored release."""
    record, writes = attempt.context.record, attempt.plan.writes
    has_run = record.active or record.adopted
    # What is there is our own first try, or nothing.
    if not has_run and (record.inventory or all(each.live is None for each in writes)):
        return None
    name = record.target or attempt.release.target
    why = "slurmcd's stored copy of the running release is gone or damaged."
    target = attempt.target if name == attempt.release.target else attempt.context.target(name)
    try:
        if found := target.as_found():
            attempt.as_found = Release(revision="", target=name, sunk=record.sunk, rendered=found)
            return attempt.as_found
    except Trouble as trouble:
        return Unknown(str(trouble))
    if has_run:
        return Unknown(why)
    is_there = attempt.rendered.files and any(each.live and each.ref.kind in _WORKLOADS for each in writes)
    return Unknown("slurmctld is not running.") if is_there else None


def snapshot_of(attempt: Attempt, change: Change, observed: Target) -> Snapshot:
    """All but the queue, which may be long and which most changes don't concern."""
    try:
        if (controller := observed.controller()) is None:
            raise Trouble("slurmctld is not running.")
        seen = controller.overview()
        snapshot = Snapshot(config=seen.config, partitions=seen.partitions, nodes=seen.nodes)
    except (Trouble, Refusal, Waiting) as why:
        unknown = Unknown(str(why))
        snapshot = Snapshot(config=unknown, partitions=unknown, nodes=unknown, jobs=unknown)
    snapshot = replace(snapshot, harms=attempt.verdict.harms, faults=attempt.verdict.faults)
    return snapshot if change.removal else attempt.target.observe(change, snapshot)


def with_queue(snapshot: Snapshot, change: Change, observed: Target) -> Snapshot:
    """And its jobs' limits, groups and use of memory, if the change bears on those."""
    if isinstance(snapshot.config, Unknown) or (controller := observed.controller()) is None:
        return snapshot
    jobs = _or_unknown(controller.jobs)
    snapshot = replace(snapshot, jobs=jobs, time=time.time())
    if bears_on_limits(change):
        has_database = "slurmdbd" in change.old.value("AccountingStorageType")
        snapshot = replace(snapshot, limits=_or_unknown(controller.limits) if has_database else BUILT_IN)
    if bears_on_groups(change) and not isinstance(jobs, Unknown):
        users = sorted({job.user for job in jobs if job.is_queued})
        snapshot = replace(snapshot, groups=_or_unknown(partial(controller.groups, users)))
    if bears_on_memory(change) and not isinstance(jobs, Unknown):
        records = [job.record for job in jobs if job.state == "RUNNING"]
        snapshot = replace(snapshot, memory=_or_unknown(partial(controller.memory, records)))
    return snapshot


def _or_unknown(ask: Callable[[], T]) -> T | Unknown:
    try:
        return ask()
    except Trouble as why:
        return Unknown(str(why))
