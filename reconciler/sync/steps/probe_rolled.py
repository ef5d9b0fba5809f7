"""Once the workers' pods are replaced: probing the last new ones, or undoing what bad ones did."""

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
        watch.has_rolled = True
        probe(attempt)
