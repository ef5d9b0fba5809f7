"""Writing the conditions that have changed. No such write wakes a pass: see fleet/watches.py."""

import time

from reconciler.components.conditions.changes import changes, removals
from reconciler.components.conditions.feature import Conditions
from reconciler.components.tending import Visit
from reconciler.findings import Finding, warning
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import timestamp
from reconciler.workloads.delivery import in_each


def tend(visit: Visit) -> list[Finding]:
    is_on, now, patches = Conditions.name in visit.rendered.details, timestamp(time.time()), {}
    for worker in visit.pool.workers:
        present = worker.pod.get("status", {}).get("conditions", [])
        if patch := changes(present, worker.node, now) if is_on else removals(present):
            patches[Ref.of(worker.pod)] = patch

    def write(pod: Object) -> ApiError | None:
        body = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": {"conditions": patches[Ref.of(pod)]}}
        try:
            visit.site.kube.patch_status(Ref.of(pod), body)
        except ApiError as answer:
            return None if answer.is_replaced else answer
        return None

    due = [each.pod for each in visit.pool.workers if Ref.of(each.pod) in patches]
    # One first, so that a missing permission costs one request and not one for each worker.
    refusal = (write(due[0]) or next(filter(None, in_each(write, due[1:])), None)) if due else None
    if refusal is None:
        return []
    message = f"Slurm's state can't be written to the workers' pods. {refusal}"
    fix = "Apply what `slurmcd install` prints, which lets the daemon patch pods/status."
    return [warning("conditions-not-written", visit.site.origin, message, fix)]
