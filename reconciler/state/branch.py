"""What is known about a branch as a whole, in one ConfigMap for each Kubernetes cluster.

A commit that leaves a cluster as it was must write nothing to it, and yet `status` must show that commit as
live. So the tip says, for each such cluster, up to which revision its record still holds.
"""

import json
import os
from dataclasses import dataclass, field, replace

from reconciler.digest import digest
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import State, Status

FORMAT = 1
TIP = "slurmcd.io/tip"


@dataclass
class Tip:
    source: str
    # The tip and its last ancestors, newest first.
    revisions: list[str] = field(default_factory=list)
    clusters: list[str] = field(default_factory=list)
    trouble: str = ""
    # By cluster: the revision in its record, and the latest one that is the same for it.
    carried: dict[str, tuple[str, str]] = field(default_factory=dict)

    def brought_up_to_date(self, status: Status) -> Status:
        recorded, latest = self.carried.get(status.name, ("", ""))
        if status.state is not State.LIVE or status.desired_revision != recorded:
            return status
        return replace(status, desired_revision=latest, live_revision=latest)

    def to_data(self) -> dict[str, str]:
        return {"tip.json": json.dumps({"format": FORMAT, **vars(self)})}

    @classmethod
    def from_object(cls, found: Object) -> "Tip":
        """A damaged one reads as empty: the daemon writes it anew, and no cluster's state is in it."""
        try:
            data = json.loads(found["data"]["tip.json"])
            carried = {name: (recorded, latest) for name, (recorded, latest) in data["carried"].items()}
            return cls(data["source"], data["revisions"], data["clusters"], data["trouble"], carried)
        except (KeyError, TypeError, ValueError):
            return cls("")


def _ref(source: str) -> Ref:
    namespace = os.environ.get("SLURMCD_NAMESPACE", "slurmcd")
    return Ref("v1", "ConfigMap", namespace, f"slurmcd-tip-{digest(source)}")


def read_tip(kube: Kube, source: str) -> Tip:
    found = kube.get(_ref(source))
    return Tip.from_object(found) if found else Tip(source)


def read_tips(kube: Kube) -> dict[str, Tip]:
    return {tip.source: tip for tip in map(Tip.from_object, kube.list("v1", "ConfigMap", labels=TIP))}


def save_tip(kube: Kube, tip: Tip) -> None:
    ref = _ref(tip.source)
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": {TIP: "true"}}
    kube.store({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": tip.to_data()})
