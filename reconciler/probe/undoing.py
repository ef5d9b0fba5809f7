"""Which drains and holds are a bad change's doing, and which are someone else's. Slurm is not told here."""

from dataclasses import dataclass

from reconciler.probe.look import Look, host_list, hosts_in, reason_of
from reconciler.slurm.node import OURS
from reconciler.slurm.queue import Job
from reconciler.state.watch import Undo, Watch

# For this long after its files are gone, one of its scripts that was under way may still drain a node.
_LAG_SECONDS = 600
_LONGEST_REASON = 250


@dataclass(frozen=True)
class PutBack:
    resume: list[str]
    # The reason that each had before Slurm overwrote it.
    keep_closed: dict[str, str]
    release: list[Job]
    left: Undo | None


def undo_of(watch: Watch) -> Undo:
    """With what is left of an earlier change's."""
    earlier = watch.undo or Undo(since=watch.since)
    return Undo(since=watch.since if earlier.began else earlier.since, drained=earlier.drained | watch.failed)


def to_put_back(undo: Undo, closed: dict[str, str], look: Look) -> PutBack:
    """For a look at the cluster without the bad change."""
    found, began = _drained(undo, look), undo.began or look.now
    if undo.began:
        lagging = hosts_in(undo.lagging) & look.nodes.keys()
        found = {name: reason for name, reason in found.items() if name in lagging}
        lagging -= found.keys()
    else:
        started = [job for job in look.started_since(undo.since) if not job.ended]
        lagging = {name for job in started for name in job.nodes if name in look.nodes}
        lagging |= {name for name, node in look.nodes.items() if "COMPLETING" in node.states}
    # Slurm resumes no node whose registration it refuses.
    invalid = {name: reason for name, reason in found.items() if look.is_invalid(name)}
    ready = sorted(found.keys() - invalid.keys())
    lagging = {*invalid, *(name for name in lagging if not look.is_idle(name))}
    left = Undo(since=undo.since, began=began, drained=invalid, lagging=host_list(lagging))
    return PutBack(
        resume=[name for name in ready if name not in closed],
        keep_closed={name: closed[name] for name in ready if name in closed},
        release=look.held_since(undo.since) if ready or not undo.began else [],
        left=left if lagging and look.now < began + _LAG_SECONDS else None,
    )


def note_closed(watch: Watch, look: Look) -> None:
    """A node whose drain has become Slurm's, or that is being defined anew, keeps the reason that it had."""
    slurms = _drained(undo_of(watch), look)
    kept = {name: why for name, why in watch.closed.items() if name in slurms or name not in look.nodes}
    watch.closed = kept | {
        name: reason_of(node)[0][:_LONGEST_REASON]
        for name, node in look.nodes.items()
        if node.states & {"DRAIN", "FAIL"} or ("DOWN" in node.states and node.responds)
        if name not in slurms and not node.reason.startswith(OURS)
    }


def _drained(undo: Undo, look: Look) -> dict[str, str]:
    """A drain is the change's only if Slurm made it, over a job or a registration, and after the write."""
    known = {name: why for name, why in undo.drained.items() if name in look.nodes}
    unchanged = {name: why for name, why in known.items() if reason_of(look.nodes[name])[0] == why}
    return unchanged | look.drained_since(undo.since)
