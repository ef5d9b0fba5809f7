"""Kubernetes objects that would be deleted, or whose write would stop workers."""

from collections.abc import Iterator

from reconciler.findings import error, first_few
from reconciler.guards.change import Change
from reconciler.guards.hold import OR_APPROVE, Hold, blind, every_partition, names
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.kube.ref import Ref
from reconciler.slurm.queue import name_jobs

_CHART = "helm.sh/chart"
_IF_MEANT = "Undo the change, or confirm it with `slurmcd approve`. Volumes and keys are kept even then."


def volume_removed(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for ref in _doomed(change):
        if ref.kind == "PersistentVolumeClaim":
            message = f"{ref} and its data would no longer be used."
            yield Hold(error("volume-removed", change.at, message, _IF_MEANT), ref.name)


def render_shrank(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    doomed, count = _doomed(change), len(change.objects_before)
    had_workers = change.known_before and change.known_before.rendered.workers
    loses_workers = had_workers and not change.after.rendered.workers
    if len(doomed) * 2 > count or (doomed and loses_workers):
        what = "every node set" if loses_workers else f"{len(doomed)} of {count} objects"
        message = f"This would delete {what}: {first_few(doomed, 8)}."
        yield Hold(error("render-shrank", change.at, message, _IF_MEANT), names(doomed))


def _doomed(change: Change) -> list[Ref]:
    wanted = {Ref.of(each).identity for each in change.after.rendered.objects}
    return [] if change.goes_back else [ref for ref in change.objects_before if ref.identity not in wanted]


def workers_undrained(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    for ref, workers in snapshot.undrained.items():
        at = change.origin_of(ref)
        if isinstance(unfinished := snapshot.unfinished, Unknown):
            yield blind(f"stops the workers of {ref} without a drain", at, unfinished, every_partition)
        elif ref.kind == "NodeSet":
            if jobs := [job for job in unfinished if not job.nodes or workers & {*job.nodes}]:
                message = (
                    f"No slurmrestd is ready, so the operator would delete pods of {ref.name} "
                    f"without draining them, at the risk of {name_jobs(jobs)}."
                )
                fix = f"Repair slurmrestd in a commit of its own first, {OR_APPROVE}."
                yield Hold(error("rest-api-not-ready", at, message, fix), str(ref), jobs)
        elif jobs := [job for job in unfinished if job.nodes]:
            message = f"{ref} would stop workers without a drain, which could kill {name_jobs(jobs)}."
            fix = f"It goes ahead once no job runs; {OR_APPROVE}."
            yield Hold(error("workers-would-restart", at, message, fix), str(ref), jobs)


def adoption_upgrades(change: Change, snapshot: Snapshot) -> Iterator[Hold]:
    """The upgrade checks start from what slurmcd last applied, so they can't see this one."""
    upgrades: dict[tuple[str, str], Ref] = {}
    for write in [] if change.ours else change.writes:
        old, new = (
            each["metadata"].get("labels", {}).get(_CHART)
            for each in (write.live or write.wanted, write.wanted)
        )
        if old and new and old != new:
            upgrades.setdefault((old, new), write.ref)
    for (old, new), ref in upgrades.items():
        message = (
            f"{ref} is from {old}, "
            f"and the commit by which slurmcd takes it over would also upgrade it to {new}."
        )
        fix = "Name the installed version in cluster.yaml first, and upgrade in a later commit."
        yield Hold(error("adoption-upgrades", change.origin_of(ref), message, fix), new)
