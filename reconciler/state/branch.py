"""What is known about a branch as a whole, in one ConfigMap for each Kubernetes cluster.

A commit that leaves a cluster as it was must write nothing to it, and yet `status` must show that commit as
live. So this says, for each such cluster, up to which revision its record still holds.
"""

import os
from dataclasses import replace

from pydantic import Field

from reconciler.digest import digest
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import State, Status, seconds_since
from reconciler.state.stored import Stored

BRANCH = "slurmcd.io/tip"
_FILE = "tip.json"
# A daemon says this often that it is there, and is missed after three such turns.
HEARTBEAT_SECONDS = 30
STALE_SECONDS = 3 * HEARTBEAT_SECONDS


class Branch(Stored):
    source: str
    # The head and its last ancestors, newest first.
    revisions: list[str] = Field(default_factory=list)
    clusters: list[str] = Field(default_factory=list)
    trouble: str = ""
    # By cluster: the revision in its record, and the latest one that is the same for it.
    carried: dict[str, tuple[str, str]] = Field(default_factory=dict)
    # By cluster: an outcome that could not be put in its record.
    unrecorded: dict[str, Status] = Field(default_factory=dict)
    # When its daemon last said that it was there, and whether that was as it stopped.
    seen_at: str = ""
    stopped: bool = False

    @property
    def is_followed(self) -> bool:
        return not self.stopped and seconds_since(self.seen_at) < STALE_SECONDS

    def brought_up_to_date(self, status: Status) -> Status:
        recorded, latest = self.carried.get(status.name, ("", ""))
        if status.state is not State.LIVE or status.desired_revision != recorded:
            return status
        return replace(status, desired_revision=latest, live_revision=latest)


def source_of(remote: str, path: str) -> str:
    """A branch and the folder of its clusters, by which a cluster's owner is known."""
    return f"{remote} {path}"


def read_branch(kube: Kube, source: str) -> Branch:
    found = kube.get(_ref(source))
    return (found and _branch_in(found)) or Branch(source=source)


def read_branches(kube: Kube) -> dict[str, Branch]:
    """By source, and none where they may not be listed. A daemon that has moved leaves an older one."""
    try:
        found = filter(None, map(_branch_in, kube.list("v1", "ConfigMap", labels=BRANCH)))
    except ApiError as answer:
        if not answer.is_forbidden:
            raise
        return {}
    return {branch.source: branch for branch in sorted(found, key=lambda each: each.seen_at)}


def save_branch(kube: Kube, branch: Branch) -> None:
    ref = _ref(branch.source)
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": {BRANCH: "true"}}
    kube.store(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {_FILE: branch.dump()}}
    )


def _ref(source: str) -> Ref:
    namespace = os.environ.get("SLURMCD_NAMESPACE", "slurmcd")
    return Ref("v1", "ConfigMap", namespace, f"slurmcd-tip-{digest(source)}")


def _branch_in(found: Object) -> Branch | None:
    """The daemon writes a damaged one anew."""
    try:
        return Branch.load(found.get("data", {}).get(_FILE, ""))
    except ValueError:
        return None
