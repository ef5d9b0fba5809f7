"""Once a bad change is gone: resume the nodes that it drained, and release the jobs that it held."""

from reconciler.cluster.stops import Waiting
from reconciler.probe.control import control_for
from reconciler.probe.look import Look
from reconciler.probe.slurm import LiveSlurm
from reconciler.probe.undoing import note_closed, to_put_back, undo_of
from reconciler.state.watch import Undo, Watch
from reconciler.sync.context import Attempt
from reconciler.sync.steps.probe import live_slurm

# A node that Slurm still refuses after this long has a fault of its own.
_REGISTER_SECONDS = 45


def undo(attempt: Attempt) -> None:
    if (watch := attempt.context.record.watch) is None:
        return
    if is_going_back(attempt, watch):
        # Bad pods are still there until `settle` has replaced them.
        if not watch.rolls:
            undo_rollback(attempt, watch)
    elif watch.phase != "failed" and watch.undo and (slurm := live_slurm(attempt)):
        watch.undo = _put_back(attempt, watch.undo, watch, slurm, slurm.look_with_jobs())


def is_going_back(attempt: Attempt, watch: Watch) -> bool:
    """For any failure, and not only one that the watch has found."""
    return attempt.goes_back and attempt.context.record.failed is not None and watch.phase != "control"


def undo_rollback(attempt: Attempt, watch: Watch) -> None:
    """Then has the probe run on these files, behind the gate."""
    if (slurm := live_slurm(attempt)) is None:
        return
    record, look = attempt.context.record, slurm.look_with_jobs()
    note_closed(watch, look)
    control = control_for(watch, look)
    slurm.cancel_every_probe(watch)
    slurm.gate(control.spare, look.now)
    control.undo = left = _put_back(attempt, undo_of(watch), watch, slurm, look)
    watch.undone_at = watch.undone_at or look.now
    if left and left.drained and look.now < watch.undone_at + _REGISTER_SECONDS:
        watch.failed |= left.drained
        raise Waiting(f"{min(left.drained)} to register again", left=len(left.drained))
    record.watch, record.excuse = control if control.spare or left else None, None


def _put_back(attempt: Attempt, undo: Undo, watch: Watch, slurm: LiveSlurm, look: Look) -> Undo | None:
    """Returns what is left to do."""
    moves = to_put_back(undo, watch.closed, look)
    slurm.resume(moves.resume)
    slurm.drain(moves.keep_closed)
    slurm.release([job.id for job in moves.release])
    attempt.context.memory.changes += (
        *(f"resumed {name}" for name in moves.resume),
        *(f"released job {job}" for job in moves.release),
    )
    return moves.left
