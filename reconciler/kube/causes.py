"""Why a pod is not running, in Kubernetes' own words. Many of those are only in Events."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property

from reconciler.kube import pods
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object

_MOST_CHARACTERS = 400


class Causes:
    """One look at a namespace, taken when first asked for, since thousands of pods may be waiting."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube, self._namespace = kube, namespace

    def of_pod(self, pod: Object) -> str:
        """Finishes "Waiting for ..."."""
        name = pod["metadata"]["name"]
        if pods.is_leaving(pod) or pods.breakdown(pod):
            return pods.describe_wait(pod)
        if claim := next(filter(None, map(self._unbound.get, pods.claims(pod))), None):
            # Such a claim is bound only once its pod has found a node, so that may be the cause.
            said = self._last_warning(claim) or pods.unschedulable(pod)
            return f"pod {name}: its claim {claim['metadata']['name']} is not bound" + _aside(said)
        is_explained = pods.unschedulable(pod) or pods.failed_pull(pod)
        if not is_explained and (said := self._last_warning(pod)):
            return f"pod {name}: {said}"
        return pods.describe_wait(pod)

    def of_absent_pod(self, name: str, what: str = "") -> str:
        """For a StatefulSet's pod that has not been made, as under a quota. `what` is another name for it."""
        refusals = (each for some in self._warnings.values() for each in some)
        ours = [
            each for each in refusals if each["reason"] == "FailedCreate" and f" {name} " in each["message"]
        ]
        return (what or f"pod {name} to be made") + _aside(_words(max(ours, key=_time)) if ours else "")

    def invalid_pod(self, owner: Object, since: str) -> str:
        """Why Kubernetes will never take the pods that this object's controller has tried to make."""
        ours = self._warnings.get(owner["metadata"]["uid"], [])
        found = [each for each in ours if " is invalid: " in each["message"] and _time(each) > since]
        return _words(max(found, key=_time)) if found else ""

    def failed_pulls(self, pod: Object) -> int:
        ours = self._warnings.get(pod["metadata"].get("uid", ""), [])
        return sum(
            each.get("count", 1) for each in ours if each["message"].startswith("Failed to pull image")
        )

    def _last_warning(self, found: Object) -> str:
        """The scheduler's are older than a pod's status, and a startup probe fails at every start."""
        ours = [
            each
            for each in self._warnings.get(found["metadata"].get("uid", ""), [])
            if each["reason"] != "FailedScheduling" and not each["message"].startswith("Startup probe")
        ]
        return _words(max(ours, key=_time)) if ours else ""

    @cached_property
    def _warnings(self) -> dict[str, list[Object]]:
        """By their object's uid."""
        found = defaultdict(list)
        for event in self._listed("Event", "type=Warning"):
            found[event["involvedObject"].get("uid", "")].append({"reason": "", "message": "", **event})
        return found

    @cached_property
    def _unbound(self) -> dict[str, Object]:
        claims = self._listed("PersistentVolumeClaim")
        return {each["metadata"]["name"]: each for each in claims if each["status"].get("phase") != "Bound"}

    def _listed(self, kind: str, fields: str = "") -> list[Object]:
        # These only explain, so a daemon that may not list them goes on without.
        with suppress(ApiError):
            return self._kube.list("v1", kind, self._namespace, fields=fields)
        return []


def _time(event: Object) -> str:
    return str(event.get("lastTimestamp") or event["metadata"]["creationTimestamp"])


def _words(event: Object) -> str:
    return " ".join(event["message"].split())[-_MOST_CHARACTERS:].rstrip(".")


def _aside(said: str | None) -> str:
    return f" ({said.rstrip('.')})" if said else ""
