"""Which conditions of a pod differ from its node's state. Kubernetes is not asked or told."""

from collections.abc import Mapping, Sequence
from typing import Any

from reconciler.redaction import redact
from reconciler.slurm.node import Node

Condition = dict[str, Any]

# SUNK's names, and then Slinky's, which NVSentinel reads. Each is true in any of these states.
_STATES = {
    "SlurmDrain": {"DRAIN"},
    "SlurmRunning": {"ALLOCATED", "MIXED", "COMPLETING"},
    "SlurmNotResponding": {"NOT_RESPONDING"},
    "SlurmNodeStateDrain": {"DRAIN"},
}
_MOST_CHARACTERS = 500


def changes(present: Sequence[Condition], node: Node | None, now: str) -> list[Condition]:
    """As items of a strategic merge patch. `node` is None if Slurm has none for the pod."""
    by_type: Mapping[str, Condition] = {each["type"]: each for each in present}
    found = []
    for name, states in _STATES.items():
        status = str(bool(node.states & states)) if node else "Unknown"
        is_drain = status == "True" and "DRAIN" in states
        message = redact(node.bare_reason)[:_MOST_CHARACTERS] if node and is_drain else ""
        was = by_type.get(name, {})
        if (was.get("status"), was.get("message", "")) != (status, message):
            since = was.get("lastTransitionTime", now) if was.get("status") == status else now
            found.append({"type": name, "status": status, "message": message, "lastTransitionTime": since})
    return found


def removals(present: Sequence[Condition]) -> list[Condition]:
    """One that is no longer kept up would soon be wrong."""
    return [{"type": each["type"], "$patch": "delete"} for each in present if each["type"] in _STATES]
