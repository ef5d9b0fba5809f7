"""The slow rest of a change: the workers' pods, and those of the other resources."""

from reconciler.cluster.stops import Waiting, wait_for
from reconciler.components.login.sessions import await_sessions, holds_jobs
from reconciler.findings import Finding, error
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.targets.base import Target
from reconciler.targets.operated import discovery
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky import nodes, service_pods
from reconciler.targets.slinky.objects import of_kind
from reconciler.targets.slinky.others import node_sets_of
from reconciler.targets.slinky.resources import pod_changes, slurm_name
from reconciler.targets.slinky.roll import Roll
from reconciler.workers.pool import Pool

_LEAVING = "its node set is being removed"


def settle(target: Target, rendered: Rendered, before: Rendered | None, may_shrink: bool) -> list[Finding]:
    """Only what differs from `before` is waited for, and blamed if it does not start. Returns warnings."""
    site = target.site
    live = {each["metadata"]["name"]: each for each in node_sets_of(site, rendered)}
    pool, was = _pool(target, list(live)), _sets_in(before) if before else {}
    rolls = []
    for name, (wanted, workers) in _sets_in(rendered).items():
        old, old_workers = was.get(name, (None, workers))
        if name not in live:
            raise Waiting(f"{Ref.of(wanted)} to be made again")
        roll = Roll(
            pool,
            wanted,
            live[name],
            [each.pod for each in pool.workers if each.pod["metadata"]["labels"][labels.INSTANCE] == name],
            is_changed=old is None or bool(pod_changes(old, wanted)),
            is_grown=old is not None and wanted["spec"].get("replicas", 0) > old["spec"].get("replicas", 0),
            is_redefined=(old_workers.conf, old_workers.usable) != (workers.conf, workers.usable),
            may_shrink=may_shrink,
            at=workers.origin or site.origin,
        )
        roll.step()
        rolls.append(roll)
    whole = {roll.ref.name for roll in rolls if roll.has_all_it_will}
    nodes.forget_departed(pool, {slurm_name(each) for name, each in live.items() if name not in whole})

    waits = [what for roll in rolls for what in roll.waits]
    warnings = [each for roll in rolls for each in roll.warnings]
    for wanted in (
        each for kind in ("Accounting", "RestApi", "LoginSet") for each in of_kind(rendered, kind)
    ):
        if before is None or wanted not in before.objects:
            earlier = [each for each in before.objects if Ref.of(each) == Ref.of(wanted)] if before else []
            is_replaced = any(pod_changes(each, wanted) for each in earlier)
            waits += service_pods.awaited(site, rendered, wanted, is_replaced=is_replaced)
        else:
            service_pods.tend(site, wanted)
        warnings += service_pods.unwell(site, rendered, wanted)
    wait_for(waits)
    if any(roll.count for roll in rolls) and not any(each.is_usable for each in pool.workers):
        fix = "Repair what the warnings and `sinfo -R` name. Commits are still applied."
        warnings.append(error("no-usable-worker", site.origin, "No worker can run a job.", fix))
    return warnings


def _sets_in(rendered: Rendered) -> dict[str, tuple[Object, WorkerSet]]:
    both = zip(of_kind(rendered, "NodeSet"), rendered.workers, strict=False)
    return {each["metadata"]["name"]: (each, workers) for each, workers in both}


def drain(target: Target, doomed: list[Ref]) -> None:
    """The operator drains a NodeSet that shrinks, but not one that is deleted."""
    site = target.site
    logins = discovery.pods_of(site.kube, site.namespace, "login", names_in(doomed, "LoginSet"))
    wait_for([await_sessions(pod) for pod in logins if holds_jobs(site, pod)])
    names = names_in(doomed, "NodeSet")
    if any(
        pods.is_running(pod, "slurmd")
        for pod in discovery.pods_of(site.kube, site.namespace, "slurmd", names)
    ):
        pool = _pool(target, names)
        pool.drain(pool.workers, _LEAVING)
        wait_for([pool.await_drain(each) for each in pool.workers if not pool.is_empty(each)])


def names_in(refs: list[Ref], kind: str) -> list[str]:
    return [ref.name for ref in refs if (ref.api_version, ref.kind) == (API, kind)]


def _pool(target: Target, node_sets: list[str]) -> Pool:
    site, controller = target.site, target.controller()
    if controller is None:
        raise Waiting("slurmctld to start")
    return Pool(site, controller, discovery.pods_of(site.kube, site.namespace, "slurmd", node_sets))
