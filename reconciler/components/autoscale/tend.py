"""A pass's part: Slurm has a node of the right shape for each sleeping worker. scaler.py wakes them."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress

from reconciler.cluster import placeholders
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Failure, Waiting
from reconciler.components.autoscale.moves import RETRY_SECONDS
from reconciler.components.autoscale.policy import NAME
from reconciler.components.autoscale.templates import set_of
from reconciler.components.autoscale.tryout import try_on_one
from reconciler.components.tending import Visit
from reconciler.findings import Finding, Origin, Trouble, error, first_few, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render.rendered import Rendered
from reconciler.slurm import hostlist, power
from reconciler.slurm.node import OURS
from reconciler.workers.pool import Pool, our_reason
from reconciler.workers.registration import as_labelled, is_defined_otherwise
from reconciler.workers.rolling_update import SCALE_DOWN, UPDATE
from reconciler.workloads.delivery import annotate
from reconciler.workloads.stateful_sets import is_outdated, replace_pod

_MOST_WARNINGS = 10
# On a pod that was started while its node was drained: the reason, which Slurm drops as its slurmd registers.
_DRAINED_FOR = "slurmcd.io/drained-for"


def tend(visit: Visit) -> list[Finding]:
    rendered = visit.rendered
    warnings: list[Finding] = []
    _close_departed(visit)
    _give_reasons_back(visit.pool)
    for wanted in rendered.objects if rendered.details.get(NAME) else ():
        if set_of(wanted) in rendered.details[NAME]:
            at = rendered.origins.get(("StatefulSet", wanted["metadata"]["name"]), visit.site.origin)
            _renew_placeholders(visit.pool, wanted)
            warnings += _define(visit, wanted, at)
            try_on_one(visit, wanted, _names(wanted), at)
            warnings += _given_up(visit.pool, wanted, at)
    return warnings


def _names(stateful_set: Object) -> list[str]:
    prefix = stateful_set["metadata"]["name"]
    return [f"{prefix}-{number}" for number in range(stateful_set["spec"]["replicas"])]


def _close_departed(visit: Visit) -> None:
    """One that never had a pod, as under a quota, has not been drained with the others."""
    good, pool = visit.good, visit.pool
    if good and (policies := good.details.get(NAME)):
        had = {name for each in good.objects if set_of(each) in policies for name in _names(each)}
        kept = {name for each in visit.rendered.objects if set_of(each) for name in _names(each)}
        gone = (pool.nodes[name] for name in sorted((had - kept) & pool.nodes.keys()))
        pool.drain_nodes([node for node in gone if not node.reason], SCALE_DOWN)


def _give_reasons_back(pool: Pool) -> None:
    """A drain of ours has done its work by then."""
    for each in pool.workers:
        if (reason := pods.annotation(each.pod, _DRAINED_FOR)) and each.node and each.is_registered:
            if "DRAIN" in each.node.states and not each.node.reason:
                settings = (
                    ["State=RESUME"] if reason.startswith(OURS) else ["State=DRAIN", f"Reason={reason}"]
                )
                pool.update([each.name], *settings)
            annotate(pool.site, each.pod, {_DRAINED_FOR: ""})


def _renew_placeholders(pool: Pool, wanted: Object) -> None:
    """Also lifts our drains. A worker that was given up gets another chance with a new template."""
    names, lifted = set(_names(wanted)), []
    for each in (each for each in pool.sleepers if each.name in names and each.node):
        if is_old := is_outdated(each.pod, wanted):
            replace_pod(pool.site, each.pod, wanted)
        assert each.node
        is_ready = power.is_resting(each.node) and power.is_fit_to_sleep(each.node)
        if is_ready and each.our_reason and (is_old or not power.is_given_up(each.node)):
            lifted.append(each.name)
    pool.update(lifted, "State=RESUME")


def _define(visit: Visit, wanted: Object, at: Origin) -> list[Finding]:
    """A worker whose pod runs is defined by its own slurmd."""
    pool, awake = visit.pool, {each.name for each in visit.pool.workers}
    conf = next(each.conf for each in visit.rendered.workers if each.name == set_of(wanted))
    names = [name for name in _names(wanted) if name not in awake]
    # A feature that the commit takes away stays for as long as the commit waits for a job that asks for it.
    labelled = visit.good if visit.good and visit.waits else visit.rendered
    old = [
        node
        for node in map(pool.nodes.get, names)
        if node and power.is_resting(node) and not power.is_allocated(node)
        if not power.is_waking(node)
        if not power.is_fit_to_sleep(node)
        or is_defined_otherwise(node, as_labelled(labelled, set_of(wanted), conf, node))
    ]
    # Deleting a node would lose an admin's drain, or fail a queued job that names it.
    kept = [node for node in old if (node.reason and not our_reason(node)) or pool.is_named(node.name)]
    unfit = [node for node in kept if not power.is_fit_to_sleep(node) and our_reason(node) == UPDATE]
    pool.update([node.name for node in unfit if "POWERED_DOWN" in node.states], "State=POWER_UP")
    renewed = [node.name for node in old if node not in kept]
    missing = [name for name in names if name not in pool.nodes]
    if (renewed or missing) and (why := _make_nodes(pool, conf, missing, renewed)):
        message = f"The sleeping workers of {set_of(wanted)} can't be defined: {why.rstrip('.')}."
        raise Failure(error("worker-down", at, message, "Correct the node set, or raise MaxNodeCount."))
    hosts = first_few([node.name for node in kept], 5)
    message = f"The old definition stays on {hosts} for the sake of a drain, a queued job or a reservation."
    fix = "Nothing. The new definition is applied once that has gone."
    return [warning("node-definition-kept", at, message, fix)] if kept else []


def _make_nodes(pool: Pool, conf: str, missing: list[str], renewed: list[str]) -> str:
    """Returns why not, if Slurm won't have them."""

    def create(hosts: str) -> str:
        return shlex.join(["scontrol", "create", f"NodeName={hosts}", *shlex.split(conf), "State=CLOUD"])

    scripts = [create(hostlist.compress(missing))] if missing else []
    # One at a time, so that the set is never without nodes. Slurm deletes none that has a job.
    scripts += [f"scontrol delete NodeName={name} && {create(name)}" for name in renewed]
    said = pool.controller.ask("\n".join(["exec 2>&1", *scripts, "true"]), 60 + len(renewed))
    pool.nodes = pool.controller.nodes()
    for name in (*missing, *renewed):
        if (node := pool.nodes.get(name)) is None:
            return " ".join(said.split())[:300] or f"Slurm has not made {name}"
        if is_defined_otherwise(node, conf) and not (said or power.is_allocated(node)):
            return f"Slurm makes something else of {conf}"
    return ""


def _given_up(pool: Pool, wanted: Object, at: Origin) -> list[Finding]:
    by_cause: dict[str, list[str]] = {}
    for name in _names(wanted):
        if (node := pool.nodes.get(name)) and power.is_given_up(node):
            cause = node.bare_reason.removeprefix(power.GIVEN_UP).removeprefix(f"pod {name}: ")
            by_cause.setdefault(cause, []).append(name)
    fix = (
        f"Repair the cause. The node may be woken again {RETRY_SECONDS // 60} minutes later, "
        "or after `scontrol update NodeName=NAME State=RESUME`."
    )
    return [
        warning("worker-given-up", at, f"{first_few(names, 5)} could not start: {cause.rstrip('.')}.", fix)
        for cause, names in [*by_cause.items()][:_MOST_WARNINGS]
    ]


def wake_the_rest(
    site: Site, rendered: Rendered, sleepers: Sequence[Object], pool: Callable[[], Pool]
) -> None:
    """Those of sets that are no longer autoscaled. Each is drained until its slurmd has registered."""
    policies = rendered.details.get(NAME, {})
    wanted = {
        name for each in rendered.objects if set_of(each) not in ("", *policies) for name in _names(each)
    }
    if not (due := [pod for pod in sleepers if pod["metadata"]["name"] in wanted]):
        return
    reasons: dict[str, str] = {}
    # A fix for a broken controller must go through.
    with suppress(Trouble, Waiting):
        live = pool()
        workers = [live.now(pod) for pod in due]
        # Slurm ignores the slurmd of a node that is powering down.
        nodes = [each.node for each in workers if each.node and (each.our_reason or not each.is_closed)]
        names = [node.name for node in nodes if "POWERING_DOWN" in node.states or power.is_given_up(node)]
        live.update(names, "State=RESUME")
        live.drain([live.now(pod) for pod in due], UPDATE)
        reasons = {name: node.bare_reason for name, node in live.nodes.items()}
    for pod in due:
        placeholders.start(site.kube, pod, {_DRAINED_FOR: reasons.get(pod["metadata"]["name"], "")})
