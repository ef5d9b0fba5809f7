"""What had to wait until the workers' pods were replaced: probing the new ones, or undoing what they did."""

from reconciler.sync.context import Attempt
from reconciler.sync.steps.probe import probe
from reconciler.sync.steps.undo import is_going_back, undo_rollback


def probe_rolled(attempt: Attempt) -> None:
    if (watch := attempt.context.record.watch) is None or not watch.rolls:
        return
    if is_going_back(attempt, watch):
        undo_rollback(attempt, watch)
        probe(attempt)
    elif not watch.has_rolled:
        watch.unproved, watch.has_rolled = sorted({*watch.unproved, *watch.rolls}), True
        watch.started_on, watch.ended_on, watch.loaded_at = "", "", 0
        probe(attempt)
