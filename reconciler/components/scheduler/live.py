"""A pass's part: the status says if the daemon lacks the scheduler's rights. scheduler.py does the rest."""

from reconciler.components.scheduler.kube import how_to_grant, lacks_rights
from reconciler.components.scheduler.policy import ANY_NAMESPACE, NAME, Policy
from reconciler.components.tending import Visit
from reconciler.findings import Finding, first_few, warning


def tend(visit: Visit) -> list[Finding]:
    if NAME not in visit.rendered.details:
        return []
    policy, kube = Policy(**visit.rendered.details[NAME]), visit.site.kube
    if not policy.users or not lacks_rights(kube, ""):
        return []
    if policy.scope is not None:
        barred = [each for each in policy.scope if policy.users_of(each) and lacks_rights(kube, each)]
    elif ANY_NAMESPACE in policy.users:
        barred = [""]
    else:
        barred = [each for each in policy.users if lacks_rights(kube, each)]
    if not barred:
        return []
    where = first_few(barred, 5) or "every namespace"
    message = f"The daemon lacks the right to bind Pods in {where}, so Pods there will wait."
    return [warning("scheduler-lacks-rights", visit.site.origin, message, how_to_grant(barred[0]))]
