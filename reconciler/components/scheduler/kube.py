"""All that the scheduler asks of Kubernetes, beyond its watches."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from reconciler.components.scheduler.machines import taken_by
from reconciler.components.scheduler.pods import Amounts, Claim, Pod, added, gang_size, read_pod
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.events import post_event
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import timestamp

# The group, the resource and the verb. Watching needs no more than the daemon always has.
RIGHTS = (
    ("", "pods/binding", "create"),
    ("", "pods/status", "patch"),
    ("", "pods", "delete"),
    ("", "events", "create"),
    ("batch", "jobs", "get"),
)


def lacks_rights(kube: Kube, namespace: str) -> bool:
    """With no namespace, in all."""
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    for group, name, verb in RIGHTS:
        resource, _, part = name.partition("/")
        asked = {
            "namespace": namespace,
            "group": group,
            "resource": resource,
            "subresource": part,
            "verb": verb,
        }
        if not kube.request("POST", path, body={"spec": {"resourceAttributes": asked}})["status"]["allowed"]:
            return True
    return False


def how_to_grant(namespace: str) -> str:
    return f"Apply what `slurmcd install` prints with --schedule-pods {namespace or '*'!r} added."


def tell(
    kube: Kube,
    pod: Pod,
    reason: str,
    message: str,
    annotations: Mapping[str, str | None] | None = None,
    *,
    warns: bool = False,
) -> Pod:
    """Why it is not bound. It fails if the Pod has changed since it was read.

    `kubectl describe` shows the status's message, which outlasts the Event. The reason is never
    Unschedulable, for which a node autoscaler would add a machine.
    """
    condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    told = _write(kube, pod, {"message": message, "conditions": [condition]}, annotations)
    if message != pod.said:
        announce(kube, pod, reason, message, warns=warns)
    return told


def announce(kube: Kube, pod: Pod, reason: str, message: str, *, warns: bool = False) -> None:
    post_event(kube, pod.ref, reason, message, timestamp(time.time()), warns=warns, uid=pod.uid)


def hush(kube: Kube, pod: Pod) -> Pod:
    """Takes the message off, which kubelet would keep. It fails if the Pod has changed since it was read."""
    return _write(kube, pod, {"message": None})


def bind(kube: Kube, pod: Pod, node: str, claim: Claim, *, dry_run: bool = False) -> None:
    """Kubernetes binds a Pod only once, and gives it the annotations in the same write."""
    binding = {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": pod.uid, "annotations": claim.annotations(pod.uid)},
        "target": {"apiVersion": "v1", "kind": "Node", "name": node},
    }
    kube.request("POST", f"{kube.path(*pod.ref)}/binding", body=binding, query=[("dryRun", "All")] * dry_run)


def binding_refused(kube: Kube, pod: Pod, node: str, claim: Claim) -> str:
    """Kubernetes' words, if an admission policy forbids it."""
    try:
        bind(kube, pod, node, claim, dry_run=True)
    except ApiError as error:
        if error.is_missing or not error.is_refusal:
            raise
        return str(error)[:300].rstrip(".")
    return ""


def evict(kube: Kube, pod: Pod, message: str) -> None:
    """The condition is the one by which a Job's podFailurePolicy tells a disruption from a failure."""
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "SlurmJobEnded", "message": message}
    # The claim of one that is bound can't have changed, and kubelet writes to it all the time.
    _write(kube, replace(pod, version="") if pod.node else pod, {"conditions": [condition]})
    kube.delete(pod.ref, uid=pod.uid)
    announce(kube, pod, "SlurmJobEnded", message, warns=True)


def taken_on(kube: Kube, node: str) -> Amounts:
    return added(*map(taken_by, kube.list("v1", "Pod", fields=f"spec.nodeName={node}")))


def size_of(kube: Kube, pod: Pod) -> int:
    """The Pods of a Job that has gone are about to go too."""
    job = kube.get(Ref("batch/v1", "Job", pod.namespace, pod.title))
    return gang_size(job) if job else 1


def pods_now(kube: Kube, schedulers: Collection[str]) -> list[Pod]:
    found = (
        each for name in schedulers for each in kube.list("v1", "Pod", fields=f"spec.schedulerName={name}")
    )
    return [*map(read_pod, found)]


def _write(kube: Kube, pod: Pod, status: Object, annotations: Mapping[str, str | None] | None = None) -> Pod:
    """A write of the status may change annotations too, so the daemon needs no right to edit Pods."""
    metadata: Object = {"uid": pod.uid, "annotations": annotations or {}}
    metadata |= {"resourceVersion": pod.version} if pod.version else {}
    return read_pod(kube.patch_status(pod.ref, {"metadata": metadata, "status": status}))
