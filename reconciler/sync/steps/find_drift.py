"""Find the values that someone has changed with scontrol. The plan has already found the edited objects."""

from contextlib import suppress

from reconciler.findings import Trouble, errors_in
from reconciler.sync.context import Attempt
from reconciler.sync.differences import differences


def find_drift(attempt: Attempt) -> None:
    # A controller that is down or starting is for `activate` to wait for, and then for `verify`.
    with suppress(Trouble):
        if "slurm.conf" in attempt.rendered.files and (controller := attempt.target.controller()):
            found = differences(controller, attempt.release, attempt.context.site.origin)
            found += attempt.target.drift(attempt.rendered, controller)
            attempt.drifted, attempt.needs_verifying = errors_in(found), attempt.plan.reconfigures
            attempt.warnings += [each for each in found if each.severity != "error"]
