"""A Secret that something else makes, as External Secrets does, may come after the commit that needs it."""

from reconciler.cluster.stops import Waiting
from reconciler.findings import first_few
from reconciler.kube.needs import needs_of, unmet
from reconciler.render.secrets import sealed_in
from reconciler.sync.context import Attempt
from reconciler.targets.secret_checks import layout_secrets


def await_secrets(attempt: Attempt) -> None:
    """Before new pods of slurmcd's own are written. Afterwards, their not starting would be a failure."""
    site, record = attempt.context.site, attempt.context.record
    if attempt.goes_back or attempt.release.digest in (record.pending, record.active):
        return
    coming = {*layout_secrets(site.name), *(each.name for each in sealed_in(attempt.rendered))}
    for write in attempt.plan.writes:
        is_new = write.live is None and write.ref.kind == "StatefulSet"
        if is_new and attempt.release.target == "native":
            pod = write.wanted["spec"]["template"]["spec"]
            others = [each[:2] for each in needs_of(pod) if each.kind != "Secret" or each.name in coming]
            if missing := [*dict.fromkeys(unmet(site.kube, site.namespace, pod, others))]:
                what = f"{first_few(missing, 3)}, which the pods of {write.ref.name} need"
                raise Waiting(what, is_outage=True)
