"""Once a bad change is gone: resume the nodes that it drained, and release the jobs that it held."""

from reconciler.cluster.stops import Waiting
from reconciler.probe.look import reason_of
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.watch import Watch
from reconciler.sync.context import Attempt


def undo(attempt: Attempt) -> None:
    """A drain is the change's only if Slurm made it, over a job or a registration, and after the write."""
    context, record = attempt.context, attempt.context.record
    if (watch := record.watch) is None or watch.is_control:
        return
    is_back = attempt.goes_back and attempt.release.revision == watch.fallback_revision
    # The change itself is still looked after while its rollback is held.
    if not is_back and (not watch.undo_since or watch.loaded_at):
        return
    if (controller := attempt.target.controller()) is None:
        raise Waiting("slurmctld to start")
    slurm, since = LiveSlurm(controller, attempt.rendered), watch.undo_since or watch.since
    look = slurm.look_with_jobs()
    # A node keeps its drain when it registers rightly again, but no longer shows why it got it.
    unchanged = [
        name
        for name, words in watch.failed.items()
        if name in look.nodes and reason_of(look.nodes[name])[0] == words
    ]
    nodes, jobs = {*look.drained_since(since), *unchanged}, look.held_since(since)
    if invalid := sorted(name for name in nodes if "INVALID_REG" in look.nodes[name].states and is_back):
        raise Waiting(f"{invalid[0]} to register again", left=len(invalid))
    # Behind the gate, so that no user's job comes before the probe that follows.
    tried = sorted(watch.failed.keys() & look.nodes.keys())[:2] if is_back else []
    slurm.cancel([each.job for each in watch.tries.values() if each.job])
    if is_back:
        slurm.gate(tried, look.now)
    slurm.resume(nodes)
    slurm.release([job.id for job in jobs])
    context.memory.changes += (
        *(f"resumed {name}" for name in sorted(nodes)),
        *(f"released job {job}" for job in jobs),
    )
    watch.undo_since = 0
    if is_back:
        control = Watch(
            fallback=watch.fallback,
            fallback_revision=watch.fallback_revision,
            since=look.now,
            unproved=sorted({look.set_of[name] for name in tried}),
            spare=tried,
            is_control=True,
        )
        record.watch = control if tried else None
