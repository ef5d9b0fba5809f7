"""Once a bad change is gone: resume the nodes that it drained, and release the jobs that it held."""

from reconciler.cluster.stops import Waiting
from reconciler.probe.look import Look, reason_of
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.watch import Watch
from reconciler.sync.context import Attempt
from reconciler.sync.steps.probe import live_slurm


def undo(attempt: Attempt) -> None:
    if (watch := attempt.context.record.watch) is None:
        return
    if is_going_back(attempt, watch):
        # Bad pods are still there until `settle` has replaced them.
        if not watch.rolls:
            undo_rollback(attempt, watch)
    elif watch.phase == "trying" and watch.undo_since and (slurm := live_slurm(attempt)):
        _put_back(attempt, watch, slurm, slurm.look_with_jobs())


def is_going_back(attempt: Attempt, watch: Watch) -> bool:
    """For any failure, and not only one that the watch has found."""
    return attempt.goes_back and attempt.context.record.failed is not None and watch.phase != "control"


def undo_rollback(attempt: Attempt, watch: Watch) -> None:
    """Then has the probe run on these files, behind the gate."""
    if (slurm := live_slurm(attempt)) is None:
        return
    look = slurm.look_with_jobs()
    if invalid := sorted(name for name in _drained(watch, look) if "INVALID_REG" in look.nodes[name].states):
        raise Waiting(f"{invalid[0]} to register again", left=len(invalid))
    failed = sorted(watch.failed.keys() & look.nodes.keys())
    sets = sorted({look.set_of[name] for name in failed})[:1]
    # Nodes that it never touched come first, since it may have left its own broken.
    untouched = [name for name in look.usable if look.is_idle(name) and name not in failed]
    spare = [name for name in (*untouched, *failed) if look.set_of[name] in sets][:2]
    slurm.cancel_every_probe()
    slurm.gate(spare, look.now)
    _put_back(attempt, watch, slurm, look)
    control = Watch(
        phase="control", fallback="", fallback_revision="", since=look.now, unproved=sets, spare=spare
    )
    attempt.context.record.watch = control if spare else None


def _put_back(attempt: Attempt, watch: Watch, slurm: LiveSlurm, look: Look) -> None:
    nodes, jobs = _drained(watch, look), look.held_since(watch.undo_since or watch.since)
    slurm.resume(nodes)
    slurm.release([job.id for job in jobs])
    attempt.context.memory.changes += (
        *(f"resumed {name}" for name in nodes),
        *(f"released job {job}" for job in jobs),
    )
    watch.undo_since = 0


def _drained(watch: Watch, look: Look) -> list[str]:
    """A drain is the change's only if Slurm made it, over a job or a registration, and after the write."""
    # A node keeps its drain when it registers rightly again, but no longer shows why it got it.
    unchanged = [name for name, node in look.nodes.items() if reason_of(node)[0] == watch.failed.get(name)]
    return sorted({*look.drained_since(watch.undo_since or watch.since), *unchanged})
