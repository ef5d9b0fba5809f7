"""What a pod's status means."""

import re
import time
from datetime import datetime

from reconciler.kube.ref import Object

# kubelet keeps trying after these, but only another spec or image will help.
_HOPELESS = {
    "CrashLoopBackOff",
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "InvalidImageName",
    "RunContainerError",
}
_PULL_FAILED = {"ErrImagePull", "ImagePullBackOff"}
# A pull fails in too many ways to list, so those are listed in which the registry has answered and said no.
_NO_SUCH_IMAGE = re.compile(
    r"not found|manifest unknown|name unknown|no match for platform|denied|unauthorized|forbidden", re.I
)
_OVERDUE_SECONDS = 60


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


def is_overdue(pod: Object) -> bool:
    """A pod that its kubelet should long since have ended, as on a machine that is off."""
    return is_leaving(pod) and time.time() > _seconds(pod["metadata"]["deletionTimestamp"]) + _OVERDUE_SECONDS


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
            return _stuck(status, last_words.strip()[-600:])
        # The image's own name, which may be any words, is always in quotes.
        said = re.sub(r'"[^"]*"', "", waiting.get("message", ""))
        if waiting.get("reason") in _PULL_FAILED and _NO_SUCH_IMAGE.search(said):
            return _stuck(status)
    if pod.get("status", {}).get("phase") == "Failed":
        return str(pod["status"].get("message", "the pod failed"))
    return None


def failed_pull(pod: Object) -> str | None:
    """Also for a fault that may pass, such as a registry's timeout. kubelet tries again by itself."""
    failed = (
        each
        for each in _statuses(pod)
        if each.get("state", {}).get("waiting", {}).get("reason") in _PULL_FAILED
    )
    return next(map(_stuck, failed), None)


def _stuck(status: Object, detail: str = "") -> str:
    waiting = status["state"]["waiting"]
    return (
        f"{waiting['reason']} in {status['name']} ({status['image']}): {detail or waiting.get('message', '')}"
    )


def claims(pod: Object) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    return [each["persistentVolumeClaim"]["claimName"] for each in volumes if "persistentVolumeClaim" in each]


def _unscheduled(pod: Object) -> Object:
    conditions = pod.get("status", {}).get("conditions", [])
    return next(
        (each for each in conditions if (each["type"], each["status"]) == ("PodScheduled", "False")), {}
    )


def unschedulable(pod: Object) -> str | None:
    """Not for an error of the scheduler's, which passes: Slinky's webhook often fails a first binding."""
    found = _unscheduled(pod)
    return (
        str(found.get("message", "no node fits"))
        if found and found.get("reason") != "SchedulerError"
        else None
    )


def describe_wait(pod: Object) -> str:
    why = breakdown(pod) or failed_pull(pod) or unschedulable(pod)
    why = why or _unscheduled(pod).get("message") or "it is starting"
    why = "it is stopping" if is_leaving(pod) else why
    return f"pod {pod['metadata']['name']}: {' '.join(why.split()).rstrip('.')}"


def is_ready(pod: Object) -> bool:
    conditions = pod.get("status", {}).get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def unready_seconds(pod: Object) -> float:
    conditions = pod.get("status", {}).get("conditions", [])
    since = (
        each["lastTransitionTime"]
        for each in conditions
        if (each["type"], each["status"]) == ("Ready", "False")
    )
    return next((time.time() - _seconds(each) for each in since), 0)
