"""A node under Slurm's power saving."""

import shlex

from reconciler.slurm.node import OURS, Node

# The states of a node that is on its way up or down, or is down.
STATES = frozenset({"POWER_UP", "POWERING_UP", "POWER_DOWN", "POWERING_DOWN", "POWERED_DOWN"})
GIVEN_UP = f"{OURS}could not start: "


def is_resting(node: Node | None) -> bool:
    """It has no slurmd that counts. One that has only been asked to power down may still run jobs."""
    return node is not None and bool(node.states & {"POWERING_UP", "POWERING_DOWN", "POWERED_DOWN"})


def is_waking(node: Node) -> bool:
    return bool(node.states & {"POWER_UP", "POWERING_UP"})


def is_allocated(node: Node) -> bool:
    return bool(node.states & {"ALLOCATED", "MIXED"})


def is_awaited(node: Node | None) -> bool:
    """By a job. Slurm requeues that job if the node is drained now, or ends it if it is interactive."""
    return node is not None and is_resting(node) and is_allocated(node)


def update_unless_moved(node: Node, *settings: str) -> str:
    """Shell. Since the look, a node may have come up, or been given a job or a drain."""
    as_seen = shlex.quote(f" State={node.fields['State']} ")
    update = shlex.join(["scontrol", "update", f"NodeName={node.name}", *settings])
    return f"! scontrol -o show node {shlex.quote(node.name)} | grep -qF {as_seen} || {update}"


def is_given_up(node: Node) -> bool:
    return node.reason.startswith(GIVEN_UP)


def is_fit_to_sleep(node: Node) -> bool:
    """A job on any other would keep the address that the node had before it woke, and its srun would fail."""
    return "CLOUD" in node.states
