"""What befalls a cluster as a whole. A reviewer must not miss it, so each has a sentence of its own."""

from dataclasses import replace

from reconciler.findings import first_few
from reconciler.plan.model import Diff
from reconciler.redaction import redact
from reconciler.spec.cluster import ClusterSpec

_REMOVAL = "held until `slurmcd approve`; jobs finish first, and volumes and keys stay"


def added(diff: Diff) -> Diff:
    return replace(diff, event="added", alert="ADDED: a new cluster")


def deleted(name: str, target: str) -> Diff:
    if target == "managed":
        return Diff(name, event="deleted", alert="DELETED: slurmcd lets go of it, and it runs on as it is")
    return Diff(name, event="deleted", alert=f"DELETED: its pods and its queue go. That is {_REMOVAL}")


def renamed(name: str, old: ClusterSpec) -> Diff:
    fate = (
        f"slurmcd lets go of {old.name}, and starts a new record"
        if old.target == "managed"
        else f"it starts empty, and {old.name} is DELETED with its queue. That is {_REMOVAL}"
    )
    return Diff(name, event="renamed", alert=f"RENAMED from {old.name}: {fate}")


def moved(diff: Diff, old: ClusterSpec, new: ClusterSpec) -> Diff:
    first, second = (
        f"namespace {each.namespace}" + (f" of context {each.context}" if each.context else "")
        for each in (old, new)
    )
    fate = (
        "slurmcd lets go of the one, and writes to the other"
        if old.target == "managed"
        else f"it is DELETED with its queue, and starts again empty. That is {_REMOVAL}"
    )
    unknown = ["if both contexts lead to one Kubernetes cluster, nothing moves"] * (
        old.namespace == new.namespace
    )
    alert = f"MOVED from {redact(first)} to {redact(second)}: {fate}"
    return replace(diff, event="moved", alert=alert, objects=[], effects=[], restarts=[], unknown=unknown)


def ungated(diff: Diff, old: ClusterSpec, new: ClusterSpec) -> Diff:
    lost = [*sorted(old.policy.after.keys() - new.policy.after.keys())]
    lost += ["a window"] * bool(old.policy.windows and not new.policy.windows)
    alert = f"UNGATED: it no longer waits for {first_few(lost, 5)}, and takes at once whatever is waiting"
    return replace(diff, event="ungated", alert=alert) if lost else diff


def replaced(diff: Diff, old: ClusterSpec, new: ClusterSpec) -> Diff:
    alert = (
        f"REPLACED: its target goes from {old.target} to {new.target}. That is held until `slurmcd approve`"
    )
    return replace(diff, event="replaced", alert=alert, effects=[], restarts=[])
