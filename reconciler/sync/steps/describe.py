"""Put the change in words, for its status."""

from reconciler.render.accounts import entries_of
from reconciler.state.status import State
from reconciler.sync.context import Attempt
from reconciler.sync.report import status_of
from reconciler.sync.summary import entry_changes, object_changes, slurm_changes


def describe(attempt: Attempt) -> None:
    context, record, plan = attempt.context, attempt.context.record, attempt.plan
    if record.pending == attempt.release.digest:
        return
    before = context.release(record.active) or attempt.as_found
    context.memory.changes = (
        *(slurm_changes(before.rendered.files, attempt.rendered.files) if before else ()),
        *(entry_changes(entries_of(before.rendered), entries_of(attempt.rendered)) if before else ()),
        *object_changes(plan.writes, record.unwanted_by(attempt.rendered)),
        *plan.effects,
    )
    # The next step saves these.
    record.status, record.held, record.failed = status_of(context, State.APPLYING), [], None
