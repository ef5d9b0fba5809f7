"""Keep an admin's DOWN. Under ReturnToService=2, Slurm lifts it when the node's slurmd reloads or restarts.

It never lifts a drain. So the node is drained first, with the same reason, and set DOWN again afterwards.
"""

import time
from contextlib import suppress

from reconciler.cluster.controller import Controller
from reconciler.findings import Trouble
from reconciler.slurm.node import Node
from reconciler.state.record import Downed
from reconciler.sync.context import Attempt, Context


def keep_down(attempt: Attempt) -> None:
    """Before the write, which may have an operator reconfigure Slurm, and during a roll."""
    context = attempt.context
    is_steady = context.record.rests_on(attempt.release.digest)
    if not is_steady or any(each.is_needed for each in attempt.plan.writes):
        # A fix for a broken controller must go through.
        with suppress(Trouble):
            if controller := attempt.target.controller():
                drain_downed(attempt, controller)


def drain_downed(attempt: Attempt, controller: Controller) -> None:
    if not attempt.has_kept_down:
        nodes = [each for each in controller.recent_nodes().values() if each.is_down_by_hand]
        _set(
            attempt.context,
            controller,
            "DRAIN",
            [(each, each.resumes_at) for each in nodes if "DRAIN" not in each.states],
        )
        attempt.has_kept_down = True


def down_again(attempt: Attempt) -> None:
    """Any change to the reason, which has its time, means that an admin has taken the node over."""
    record = attempt.context.record
    if record.downed and (controller := attempt.target.controller()):
        nodes = controller.nodes()
        record.downed = {
            name: kept
            for name, kept in record.downed.items()
            if name in nodes and nodes[name].reason == kept.reason and "DRAIN" in nodes[name].states
        }
        lifted = [
            (nodes[name], kept.until) for name, kept in record.downed.items() if "IDLE" in nodes[name].states
        ]
        _set(attempt.context, controller, "DOWN", lifted)


def _set(context: Context, controller: Controller, state: str, nodes: list[tuple[Node, int]]) -> None:
    """Each node comes with the time at which it is to resume, or 0."""
    if nodes:
        controller.scontrol(*(_update(node, state, until) for node, until in nodes))
        now = controller.nodes()
        for node, until in nodes:
            context.record.downed[node.name] = Downed(reason=now.get(node.name, node).reason, until=until)
        context.save()


def _update(node: Node, state: str, until: int) -> list[str]:
    words = ["update", f"NodeName={node.name}", f"State={state}", f"Reason={node.bare_reason}"]
    return [*words, f"ResumeAfter={max(until - int(time.time()), 1)}"] if until else words
