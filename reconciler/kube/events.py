"""Kubernetes Events, which `kubectl describe` shows."""

from contextlib import suppress

from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Ref


def post_event(
    kube: Kube, about: Ref, reason: str, message: str, at: str, *, warns: bool = False, uid: str = ""
) -> None:
    """An Event only repeats what is said elsewhere, so a lost one fails nothing.

    `kubectl describe` shows only those that have the uid.
    """
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{about.name}.", "namespace": about.namespace},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": about.kind,
            "namespace": about.namespace,
            "name": about.name,
            "uid": uid,
        },
        "type": "Warning" if warns else "Normal",
        "reason": reason,
        "message": message[:1000],
        "source": {"component": "slurmcd"},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    }
    with suppress(ApiError):
        kube.request("POST", kube.path("v1", "Event", about.namespace), body=event)
