"""Whether what a chart made is ready for the next chart to rely on."""

from reconciler.cluster.stops import Failure
from reconciler.findings import Origin, error
from reconciler.kube import pods
from reconciler.kube.causes import Causes
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref
from reconciler.redaction import redact
from reconciler.render import labels
from reconciler.targets.helm.expand import CRD

WATCHED = (CRD, "DaemonSet", "Deployment", "Job", "StatefulSet")
_REVISION = "deployment.kubernetes.io/revision"


def awaited(kube: Kube, live: Object, at: Origin) -> str | None:
    """What it still has to do, to finish "Waiting for ...". Raises `Failure` if it never will."""
    ref, conditions = Ref.of(live), _conditions(live)
    if ref.kind == CRD:
        return None if is_established(live) else f"{ref} to be established"
    if ref.kind == "Job":
        if conditions.get("Failed", {}).get("status") == "True":
            raise _unhealthy(ref, at, "it has failed")
        return None if "Complete" in conditions or live["spec"].get("suspend") else f"{ref} to complete"
    if live.get("status", {}).get("observedGeneration", 0) < live["metadata"]["generation"]:
        return f"{ref} to roll out"
    if _is_rolled_out(live):
        return None
    if conditions.get("Progressing", {}).get("reason") == "ProgressDeadlineExceeded":
        raise _unhealthy(ref, at, "it passed its progress deadline")
    selector = labels.selector(live["spec"]["selector"].get("matchLabels", {}))
    own = kube.list("v1", "Pod", ref.namespace, labels=selector) if selector else []
    key, newest = _newest(kube, live, selector)
    for pod in own:
        if not (pods.breakdown(pod) or pods.failed_pull(pod)) or pod["status"]["phase"] == "Failed":
            continue
        if pod["metadata"]["labels"].get(key) == newest:
            if why := pods.breakdown(pod):
                raise _unhealthy(ref, at, redact(why))
        elif ref.kind == "StatefulSet" and _is_owned(pod, live):
            # A StatefulSet waits for ever on a broken pod, even when its template has been put right.
            kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])
    slow = next((pod for pod in own if not pods.is_ready(pod)), None)
    return f"{ref} to roll out" + (f" ({redact(Causes(kube, ref.namespace).of_pod(slow))})" if slow else "")


def is_established(crd: Object | None) -> bool:
    return crd is not None and _conditions(crd).get("Established", {}).get("status") == "True"


def _conditions(live: Object) -> dict[str, Object]:
    return {each["type"]: each for each in live.get("status", {}).get("conditions") or []}


def _is_rolled_out(live: Object) -> bool:
    spec, status = live["spec"], live["status"]
    strategy = spec.get("updateStrategy", {})
    if live["kind"] == "DaemonSet":
        wanted, updated = status["desiredNumberScheduled"], status.get("updatedNumberScheduled", 0)
        # On a large cluster, some node is always down.
        return (updated >= wanted or strategy["type"] == "OnDelete") and bool(
            status["numberReady"] or not wanted
        )
    wanted, updated = spec["replicas"], status.get("updatedReplicas", 0)
    held_back = (
        wanted
        if strategy.get("type") == "OnDelete"
        else strategy.get("rollingUpdate", {}).get("partition", 0)
    )
    is_all_there = status.get("replicas", 0) == wanted <= status.get("availableReplicas", 0)
    return bool(is_all_there and updated >= wanted - held_back)


def _newest(kube: Kube, live: Object, selector: str) -> tuple[str, str]:
    """The label of pods of the present template. An older pod's trouble is not this revision's."""
    if live["kind"] == "StatefulSet":
        return "controller-revision-hash", live["status"].get("updateRevision", "")
    if live["kind"] == "DaemonSet":
        return "pod-template-generation", pods.annotation(live, "deprecated.daemonset.template.generation")
    for each in kube.list("apps/v1", "ReplicaSet", live["metadata"]["namespace"], labels=selector):
        if _is_owned(each, live) and pods.annotation(each, _REVISION) == pods.annotation(live, _REVISION):
            return "pod-template-hash", each["metadata"]["labels"]["pod-template-hash"]
    return "pod-template-hash", ""


def _is_owned(found: Object, owner: Object) -> bool:
    return any(
        each["uid"] == owner["metadata"]["uid"] for each in found["metadata"].get("ownerReferences", [])
    )


def _unhealthy(ref: Ref, at: Origin, why: str) -> Failure:
    fix = f"See `kubectl -n {ref.namespace} describe {ref}`."
    return Failure(error("chart-unhealthy", at, f"{ref} is not going to be ready: {why}", fix))
