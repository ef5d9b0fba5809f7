"""A commit that changes a set's pods or its health checks is tried on one worker, woken if need be."""

from collections.abc import Sequence

from reconciler.cluster.stops import Failure, Waiting
from reconciler.components.autoscale.policy import NAME
from reconciler.components.autoscale.templates import set_of
from reconciler.components.health.checks import Checks
from reconciler.components.tending import Visit
from reconciler.findings import Origin, error
from reconciler.kube.ref import Object
from reconciler.slurm import power
from reconciler.slurm.node import OURS
from reconciler.workers.rolling_update import UPDATE
from reconciler.workloads.stateful_sets import is_outdated, template_of

# For the daemon to give the pod up, and say why, before the wait runs out.
_SPARE_SECONDS = 120


def try_on_one(visit: Visit, wanted: Object, names: Sequence[str], at: Origin) -> None:
    pool, good, node_set = visit.pool, visit.good, set_of(wanted)
    if good is None or not (before := [each for each in good.objects if set_of(each) == node_set]):
        return
    has_new_pods = template_of(before[0]) != template_of(wanted)
    if not (has_new_pods or Checks.of(visit.rendered).changed_since(Checks.of(good))):
        return
    nodes = [pool.nodes[name] for name in names if name in pool.nodes]
    # An old worker with no job is replaced at once, and so tries the pod too.
    occupied = {each.name for each in pool.workers if each.is_working and is_outdated(each.pod, wanted)}
    arriving = {name for name in names if pool.is_arriving(name)}
    if any(not power.is_resting(node) and node.name not in occupied | arriving for node in nodes):
        return
    # Those that were given up with the old pods have been resumed by now.
    if has_new_pods and (failed := next(filter(power.is_given_up, nodes), None)):
        cause = failed.bare_reason.removeprefix(power.GIVEN_UP).rstrip(".")
        message = f"{failed.name} was woken to try the new pods, and could not start: {cause}."
        # It is not at fault, so the rollback gives it back at once.
        pool.update([failed.name], "State=DRAIN", f"Reason={OURS}{UPDATE}")
        raise Failure(error("worker-down", at, message, "Correct the node set, and push again."))
    waking = [node for node in nodes if power.is_waking(node) or node.name in arriving]
    free = [node for node in nodes if power.is_resting(node) and not node.states & {"DRAIN", "DOWN", "FAIL"}]
    if not waking:
        pool.update([node.name for node in free if "POWERED_DOWN" in node.states][:1], "State=POWER_UP")
    if waking or free:
        seconds = visit.rendered.details[NAME][node_set]["start_timeout"] + _SPARE_SECONDS
        visit.waits.append(Waiting(f"a worker of {node_set} to wake and try the commit", at_least=seconds))
