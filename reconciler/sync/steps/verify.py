"""See that the live controller shows the release's values. Only then does it count as loaded."""

from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import errors_in
from reconciler.sync.context import Attempt
from reconciler.sync.differences import differences


def verify(attempt: Attempt) -> None:
    context, release = attempt.context, attempt.release
    if attempt.needs_verifying and "slurm.conf" in release.rendered.files:
        if (controller := attempt.target.controller()) is None:
            raise Waiting("slurmctld to start")
        found = differences(controller, release, context.site.origin)
        if wrong := errors_in(found):
            raise Failure(*wrong)
        attempt.warnings += found
        context.note_repairs(each.message for each in attempt.drifted)
    record = context.record
    record.active, record.pending, record.loaded = release.digest, None, None
    record.target, record.sunk = release.target, release.sunk
