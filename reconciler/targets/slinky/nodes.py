"""Slurm's records of Slinky's workers.

As a pod stops, its hook sets the node DOWN, over any reason that it had. Before 1.2 it then deletes the node.
From 1.2 the record stays, with its first definition, and is DOWN until something resumes it.
"""

from contextlib import suppress

from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.kube.shells import run_once
from reconciler.slurm.node import Node
from reconciler.workers.pool import Pool, Worker, our_reason
from reconciler.workers.registration import is_defined_otherwise
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import annotate

_OPERATORS, _STOPPED = "slurm-operator:", "Pod is terminating"
_CORDONED = "nodeset.slinky.slurm.net/pod-cordon"
# On a pod: what its slurmd registers with, or `_AGREES` once its node has been seen to have that.
_DEFINITION, _AGREES = "slurmcd.io/definition", "-"
# The image adds to what the operator gives, so only the process can tell.
_ARGUMENTS = f"""{bundle.script("files.sh")}
pids_of slurmd && for pid in $pids; do tr '\\0' '\\n' </proc/$pid/cmdline; done |
    sed -n 's/^--conf=//p; /^--conf$/{{n;p;}}' | head -n 1"""


def was_stopped(node: Node) -> bool:
    """In lifting a drain, the operator gives the node another reason, and leaves it DOWN."""
    return "DOWN" in node.states and (node.reason.startswith(_OPERATORS) or _STOPPED in node.reason)


def closure_of(node: Node) -> list[str] | None:
    """The state and the reason, if someone other than we or the operator has closed it."""
    if node.is_down_by_hand:
        return ["DOWN", node.bare_reason]
    is_others = not (our_reason(node) or node.is_refused or node.reason.startswith(_OPERATORS))
    return ["DRAIN", node.bare_reason] if "DRAIN" in node.states and node.reason and is_others else None


def close_again(pool: Pool, name: str, state: str, reason: str) -> None:
    """Drained in either case, since ReturnToService=2 lifts a DOWN."""
    node = pool.nodes.get(name)
    if node and not closure_of(node):
        for each in dict.fromkeys(("DRAIN", state)):
            pool.update([name], f"State={each}", f"Reason={reason}")


def bring_back(pool: Pool, workers: list[Worker]) -> None:
    """Those whose slurmd has started since they were set DOWN."""
    back = [
        each.name
        for each in workers
        if each.node
        and each.is_registered
        and was_stopped(each.node)
        and not pods.annotation(each.pod, _CORDONED)
        if _STOPPED not in each.node.reason or int(each.node.started) >= each.node.closed_at
    ]
    pool.update(back, "State=RESUME")


def is_noted(pod: Object) -> bool:
    return bool(pods.annotation(pod, _DEFINITION))


def note_definition(pool: Pool, pod: Object) -> None:
    """Once a node has been seen as it should be, whatever differs was set with scontrol, and stays."""
    worker = pool.now(pod)
    if not (worker.is_registered and worker.node):
        return
    with suppress(Trouble, ValueError):
        conf = run_once(pool.site.kube, pod, layout.WORKER, _ARGUMENTS, 10).out.strip()
        if conf and is_defined_otherwise(worker.node, conf):
            annotate(pool.site, pod, {_DEFINITION: conf})
        elif not worker.node.is_refused:
            accept_definition(pool, pod)


def accept_definition(pool: Pool, pod: Object) -> None:
    if pods.annotation(pod, _DEFINITION) != _AGREES:
        annotate(pool.site, pod, {_DEFINITION: _AGREES})


def has_old_definition(worker: Worker) -> bool:
    conf = pods.annotation(worker.pod, _DEFINITION)
    return conf not in ("", _AGREES) and worker.node is not None and is_defined_otherwise(worker.node, conf)


def forget_departed(pool: Pool, kept_features: set[str]) -> None:
    """The nodes of pods that have gone for good. Those with one of `kept_features` may come back."""
    here = {each.name for each in pool.workers}
    for name, node in list(pool.nodes.items()):
        is_left_over = name not in here and (was_stopped(node) or our_reason(node))
        if is_left_over and "DYNAMIC_NORM" in node.states and not node.features & kept_features:
            pool.forget(name)
