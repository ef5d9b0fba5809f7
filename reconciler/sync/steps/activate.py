"""Have the daemons load the files. slurmcd reconfigures only here, with the guards' leave."""

from dataclasses import replace

from reconciler.cluster.controller import Reconfigure
from reconciler.cluster.stops import Waiting
from reconciler.findings import warning
from reconciler.sync import fence
from reconciler.sync.context import Attempt
from reconciler.sync.look import change_of
from reconciler.sync.steps.guard import Held, ask_guards
from reconciler.sync.steps.leave_drift import as_warnings


def activate(attempt: Attempt) -> None:
    context, target, rendered = attempt.context, attempt.target, attempt.rendered
    is_loaded = target.start(rendered)
    reconfigure = _leave(attempt) if attempt.drifted or not is_loaded else None
    attempt.warnings += target.activate(rendered, reconfigure)
    # A cluster of another target that is being replaced stays closed.
    if context.record.fenced and attempt.target_of(context.release(context.record.good)) is target:
        fence.lift(context, target.controller(), rendered)


def _leave(attempt: Attempt) -> Reconfigure | None:
    """None if the reconfigure would cost jobs and can be put off, since Slurm has had these files before."""
    context = attempt.context
    try:
        if not attempt.may_reconfigure:
            change = replace(change_of(attempt), reconfigures=True, writes=())
            ask_guards(attempt, change, attempt.target)
    except Held as held:
        if context.record.pending:
            raise
        message = f"A reconfigure is due, and is put off. {held}"
        put_off = warning("reconfigure-put-off", context.site.origin, message, held.findings[0].fix)
        attempt.warnings += [put_off, *as_warnings(attempt.drifted)]
        attempt.needs_verifying, attempt.drifted = False, []
        return None
    if not attempt.may_reconfigure or (controller := attempt.target.controller()) is None:
        raise Waiting("Slurm to answer, so that the guards can look")
    attempt.needs_verifying = True
    return Reconfigure(fence.closed_by_hand(context, controller, attempt.rendered))
