"""Write the objects."""

from reconciler.cluster.stops import Failure, refused_object
from reconciler.findings import Refusal
from reconciler.kube.errors import ApiError
from reconciler.sync.context import Attempt
from reconciler.sync.secrets import write_secret
from reconciler.sync.summary import object_drift


def apply(attempt: Attempt) -> None:
    writes = attempt.plan.writes
    if attempt.context.record.rests_on(attempt.release.digest):
        attempt.context.note_repairs(object_drift([*attempt.plan.secrets, *writes]))
    try:
        for write in attempt.plan.secrets:
            write_secret(attempt, write)
    except Refusal as refusal:
        raise Failure(*refusal.findings) from None
    try:
        attempt.target.apply(attempt.rendered, attempt.plan)
    except ApiError as answer:
        if not answer.is_refusal:
            raise
        # The dry run passed, so one of the objects met a rule that only a real write meets.
        ref = next((each.ref for each in writes if each.ref.name in str(answer)), writes[0].ref)
        raise Failure(refused_object(ref, attempt.context.site.origin, answer)) from None
