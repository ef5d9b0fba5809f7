"""What to do next for each worker of an autoscaled set. Nothing here asks Slurm or Kubernetes.

A pod is deleted only while Slurm has its node powered down or still powering up, when no job can run there.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from reconciler.components.autoscale.policy import Policy
from reconciler.slurm import power
from reconciler.slurm.node import OURS, Node

# A worker that was given up may be woken again after this long.
RETRY_SECONDS = 300
_PLAIN = {"DYNAMIC_NORM", "CLOUD"}
_TIMED_OUT = "ResumeTimeout reached"
# Slurm's own reasons for a power-down, which ask for no drain.
_PASSING = re.compile(f"{_TIMED_OUT}|POWER_DOWN_ASAP|Not responding")


class Move(Enum):
    START_POD = auto()
    DELETE_POD = auto()
    POWER_UP = auto()
    POWER_DOWN = auto()
    # Ends a power-down, or a worker's time out of service.
    RESUME = auto()
    # Slurm lifts a drain as it powers a node down, and leaves the reason.
    DRAIN_AGAIN = auto()
    # For a node that its own slurmd has made. A pass then makes one that is fit to sleep.
    DRAIN_UNTIL_RENEWED = auto()
    GIVE_UP = auto()
    DRAIN_AS_GIVEN_UP = auto()


@dataclass(frozen=True, kw_only=True)
class Pod:
    is_placeholder: bool = False
    is_leaving: bool = False
    is_outdated: bool = False
    is_broken: bool = False
    # Since it was let onto a machine.
    seconds_up: float = 0
    # When its slurmd's container started, if that runs.
    started: float | None = None


# None where the StatefulSet has not made it.
Worker = tuple[Node, Pod | None]


def moves_for(
    workers: Sequence[Worker], policy: Policy, now: int, suspended: Collection[str] = ()
) -> dict[str, Move]:
    """By node. `workers` are in order, and the `suspended` have a suspended job and only look idle."""
    moves = {node.name: move for node, pod in workers if (move := _move(node, pod, policy, now))}
    spare = sum(_counts_as_awake(node) for node, _ in workers) - policy.least
    free = [node for node, _ in workers if node.name not in moves and node.name not in suspended]
    if spare < 0:
        asleep = [
            node for node in free if node.states - _PLAIN - {"NOT_RESPONDING"} == {"IDLE", "POWERED_DOWN"}
        ]
        return moves | {node.name: Move.POWER_UP for node in asleep[:-spare]}
    idle = [node for node in reversed(free) if _seconds_idle(node, now) >= policy.idle]
    return moves | {node.name: Move.POWER_DOWN for node in idle[:spare]}


def _counts_as_awake(node: Node) -> bool:
    if node.states & {"DOWN", "FAIL", "POWER_DOWN", "POWERING_DOWN"} or power.is_given_up(node):
        return False
    # A drain of ours, as for a roll, is soon over.
    if "DRAIN" in node.states and not node.reason.startswith(OURS):
        return False
    return "POWERED_DOWN" not in node.states or "POWER_UP" in node.states or power.is_allocated(node)


def _seconds_idle(node: Node, now: int) -> int:
    """0 for one that is drained, reserved or planned for a job, and where Slurm does not say."""
    since = next(
        (each for each in (node.fields.get("LastBusyTime", ""), node.started) if each.isdigit()), now
    )
    return now - int(since) if node.states - _PLAIN == {"IDLE"} else 0


def _move(node: Node, pod: Pod | None, policy: Policy, now: int) -> Move | None:
    states = node.states
    if states & {"FUTURE", "REBOOT_ISSUED"}:
        return None
    if "POWERING_UP" in states:
        return _while_waking(node, pod, policy) if pod and not pod.is_leaving else None
    if "POWERING_DOWN" in states:
        return _while_going(node, pod)
    if "POWERED_DOWN" in states:
        return _while_asleep(node, pod, now)
    # As in a roll, or after an eviction.
    is_wanted = "POWER_DOWN" not in states or power.is_allocated(node)
    return _start(pod) if pod and pod.is_placeholder and not pod.is_leaving and is_wanted else None


def _start(pod: Pod) -> Move:
    return Move.DELETE_POD if pod.is_outdated else Move.START_POD


def _while_waking(node: Node, pod: Pod, policy: Policy) -> Move | None:
    if pod.is_placeholder:
        return _start(pod)
    if pod.is_outdated and pod.started is None:
        return Move.DELETE_POD
    # Slurm has heard this slurmd and still waits, as it does for one that is older than the request.
    if pod.started is not None and node.started and int(node.started) >= pod.started:
        return Move.DELETE_POD
    return Move.GIVE_UP if pod.is_broken or pod.seconds_up > policy.start_timeout else None


def _while_going(node: Node, pod: Pod | None) -> Move | None:
    is_closed = bool(node.states & {"DRAIN", "FAIL"}) or node.is_down_by_hand
    if node.reason and not is_closed and not _PASSING.match(node.reason):
        return Move.DRAIN_AGAIN
    if not (is_closed or power.is_fit_to_sleep(node)):
        return Move.DRAIN_UNTIL_RENEWED
    if pod and not pod.is_placeholder:
        return None if pod.is_leaving else Move.DELETE_POD
    return None if is_closed else Move.RESUME


def _while_asleep(node: Node, pod: Pod | None, now: int) -> Move | None:
    states = node.states
    if power.is_allocated(node) or states & {"POWER_UP", "POWER_DOWN", "COMPLETING"}:
        return None
    if "DOWN" in states and node.reason.startswith(_TIMED_OUT):
        # With a placeholder still there, it was the daemon that was away.
        return Move.RESUME if pod and pod.is_placeholder else Move.DRAIN_AS_GIVEN_UP
    if pod and not pod.is_placeholder:
        # Its slurmd could yet register and be given a job, unless the node is drained or powering down.
        return None if pod.is_leaving else Move.DELETE_POD if "DRAIN" in states else Move.POWER_DOWN
    if not (states & {"DRAIN", "DOWN", "FAIL"} or power.is_fit_to_sleep(node)):
        return Move.DRAIN_UNTIL_RENEWED
    is_due = "DRAIN" in states and power.is_given_up(node) and now - node.closed_at >= RETRY_SECONDS
    return Move.RESUME if is_due else None
