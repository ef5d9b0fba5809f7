"""Have the daemons load the files. slurmcd reconfigures only here, once the guards allow it."""

from dataclasses import replace

from reconciler.cluster.controller import Reconfigure
from reconciler.cluster.stops import Waiting
from reconciler.findings import warning
from reconciler.guards.hold import Held
from reconciler.sync import fence
from reconciler.sync.context import Attempt
from reconciler.sync.differences import as_drift
from reconciler.sync.look import change_of
from reconciler.sync.steps.guard import ask_guards
from reconciler.sync.steps.keep_down import drain_downed


def activate(attempt: Attempt) -> None:
    context, target, rendered = attempt.context, attempt.target, attempt.rendered
    undoes = attempt.goes_back and context.record.failed and context.record.pending
    running = None if undoes else context.release(context.record.active)
    target.prepare(rendered, context.last_good, running.rendered if running else None)
    if undoes:
        target.revive(rendered)
    is_loaded = target.start(rendered)
    if is_loaded and context.record.pending:
        context.record.loaded = context.record.pending
    reconfigure = _allowed(attempt) if attempt.drifted or not is_loaded else None
    attempt.warnings += target.activate(rendered, reconfigure)


def _allowed(attempt: Attempt) -> Reconfigure | None:
    """None if the reconfigure would cost jobs and can be put off, since Slurm has had these files before."""
    context = attempt.context
    try:
        if not attempt.may_reconfigure:
            change = replace(change_of(attempt), reconfigures=True, writes=())
            ask_guards(attempt, change, attempt.target)
    except Held as held:
        if context.record.pending:
            raise
        message = f"Slurm needs a reconfigure, which is put off, since it is not safe now. {held}"
        put_off = warning("reconfigure-put-off", context.site.origin, message, held.findings[0].fix)
        attempt.warnings += [put_off, *as_drift(attempt.drifted)]
        attempt.needs_verifying, attempt.drifted = False, []
        return None
    if not attempt.may_reconfigure or (controller := attempt.target.controller()) is None:
        raise Waiting("Slurm to answer, to see that no job is at risk")
    attempt.needs_verifying = True
    drain_downed(attempt, controller)
    return Reconfigure(fence.closed_by_hand(context, controller, attempt.rendered))
