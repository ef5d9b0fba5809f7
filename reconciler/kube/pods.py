"""What a pod's status means."""

import time
from datetime import datetime

from reconciler.kube.ref import Object

# kubelet keeps trying after these, but only another spec or image will help.
_HOPELESS = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
}


def _statuses(pod: Object) -> list[Object]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])]


def _seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def container_status(pod: Object, container: str) -> Object:
    return next((status for status in _statuses(pod) if status["name"] == container), {})


def started_at(pod: Object, container: str) -> float | None:
    """When the container started, or None unless it is running in a pod that is here to stay."""
    running = container_status(pod, container).get("state", {}).get("running")
    return None if running is None or is_leaving(pod) else _seconds(running["startedAt"])


def is_running(pod: Object, container: str) -> bool:
    return started_at(pod, container) is not None


def is_leaving(pod: Object) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def age(found: Object) -> float:
    return time.time() - _seconds(found["metadata"]["creationTimestamp"])


def annotation(found: Object, key: str) -> str:
    return str(found["metadata"].get("annotations", {}).get(key, ""))


def breakdown(pod: Object) -> str | None:
    """Why the pod will not start however long one waits, if that is so."""
    for status in _statuses(pod):
        waiting = status.get("state", {}).get("waiting", {})
        if waiting.get("reason") in _HOPELESS:
            last_words = status.get("lastState", {}).get("terminated", {}).get("message", "")
            detail = last_words.strip()[-600:] or waiting.get("message", "")
            return f"{waiting['reason']} in {status['name']} ({status['image']}): {detail}"
    if pod.get("status", {}).get("phase") == "Failed":
        return str(pod["status"].get("message", "the pod failed"))
    return None


def unschedulable(pod: Object) -> str | None:
    for condition in pod.get("status", {}).get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return str(condition.get("message", "no node fits"))
    return None


def describe_wait(pod: Object) -> str:
    why = "it is stopping" if is_leaving(pod) else breakdown(pod) or unschedulable(pod) or "it is starting"
    return f"pod {pod['metadata']['name']}: {why.rstrip('.')}"


def is_ready(pod: Object) -> bool:
    conditions = pod.get("status", {}).get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
