"""The native target on a live cluster, where slurmcd does what an operator would."""

import time
from dataclasses import replace
from functools import cached_property

from reconciler.cluster.controller import Controller
from reconciler.components.live import LiveComponents
from reconciler.findings import Finding, Refusal, Trouble, error
from reconciler.kube import pods
from reconciler.kube.changes import Change
from reconciler.kube.client import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.slurm import conf
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets import topology
from reconciler.targets.base import Failure, Target, Waiting, is_refusal, refused_object
from reconciler.targets.native.config_maps import with_config_maps
from reconciler.targets.native.reconfigure import await_reload, fallback_warning, read_marks, reconfigure
from reconciler.targets.native.restart import START_SECONDS, current_controller, template_of
from reconciler.workers import registration
from reconciler.workers.pool import Pool
from reconciler.workers.rolling_update import RollingUpdate, shrink
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import deliver
from reconciler.workloads.keys import ensure_keys


class Native(Target):
    @cached_property
    def _components(self) -> LiveComponents:
        return LiveComponents(self)

    @cached_property
    def _controller_pod(self) -> Object | None:
        return next(iter(self.site.pods(layout.CONTROLLER)), None)

    @cached_property
    def _worker_pods(self) -> list[Object]:
        return self.site.pods(layout.WORKER)

    def controller(self) -> Controller | None:
        pod = self._controller_pod
        if pod is None or not pods.is_running(pod, layout.CONTROLLER):
            return None
        return Controller(self.site.shell(pod, layout.CONTROLLER), f"{layout.RUN}/client.conf")

    def complete(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        return with_config_maps(self, spec, topology.with_etc_config_maps(self, spec, rendered))

    def carrying(self, rendered: Rendered) -> Rendered:
        ours, data = ("ConfigMap", f"{self.site.name}-config"), bundle.config_map_data(rendered.files)
        objects = [
            {**each, "data": data} if (each["kind"], each["metadata"]["name"]) == ours else each
            for each in rendered.objects
        ]
        return replace(rendered, objects=objects)

    def plan(self, rendered: Rendered) -> list[Change]:
        planned = super().plan(self._components.staged(rendered))
        for change in planned:
            if _restarts(change):
                self._try_pod(rendered, change.wanted)
        return planned

    def _try_pod(self, rendered: Rendered, stateful_set: Object) -> None:
        """Admission judges a pod only when it is made, by which time the old one would be gone."""
        ref, template = Ref.of(stateful_set), stateful_set["spec"]["template"]
        metadata = {**template["metadata"], "generateName": f"{ref.name}-"}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
        try:
            path = self.site.kube.path("v1", "Pod", ref.namespace)
            self.site.kube.request("POST", path, body=pod, query=[("dryRun", "All")])
        except ApiError as answer:
            # The old pod still counts against a quota.
            if is_refusal(answer) and "exceeded quota" not in str(answer):
                at = rendered.origins.get((ref.kind, ref.name), self.site.origin)
                raise Refusal(refused_object(ref, at, answer)) from None

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        if live is None or not _is_node_set(wanted) or live["spec"]["replicas"] <= wanted["spec"]["replicas"]:
            return wanted
        prefix = f"{wanted['metadata']['name']}-"
        ordinals = [pod["metadata"]["name"].removeprefix(prefix) for pod in self._worker_pods]
        present = max((int(each) + 1 for each in ordinals if each.isdigit()), default=0)
        replicas = max(min(present, live["spec"]["replicas"]), wanted["spec"]["replicas"])
        return {**wanted, "spec": {**wanted["spec"], "replicas": replicas}}

    def effects(self, rendered: Rendered, planned: list[Change]) -> list[str]:
        wanted = {Ref.of(each): each for each in rendered.objects}
        found = []
        for change in planned:
            if _restarts(change) and _is_node_set(change.wanted):
                found.append(f"{change.ref.name} rolls, each worker once it has drained")
            elif _restarts(change):
                found.append(f"{change.ref.name} restarts; running jobs carry on")
            if _is_node_set(change.wanted) and wanted[change.ref] != change.wanted:
                replicas = wanted[change.ref]["spec"]["replicas"]
                found.append(f"{change.ref.name} shrinks to {replicas}, once the other workers have drained")
        return found

    def hazards(self, rendered: Rendered, active: Rendered | None) -> list[Finding]:
        return self._components.hazards(rendered, active)

    def apply(self, rendered: Rendered, planned: list[Change]) -> None:
        if any(change.verb == "created" or _restarts(change) for change in planned):
            ensure_keys(self.site)
            self._components.ensure_secrets(rendered)
        super().apply(rendered, planned)

    def activate(self, rendered: Rendered, *, again: bool = False) -> list[Finding]:
        site = self.site
        self._components.before_controller(rendered)
        pod = current_controller(site, rendered, self._controller_pod)
        controller = self._running_controller()
        marks = read_marks(controller)
        if not marks.booted:
            if time.time() - (pods.started_at(pod, layout.CONTROLLER) or 0) > START_SECONDS:
                message = f"slurmctld has not answered in {START_SECONDS} s."
                raise Failure(error("controller-down", site.origin, message, "See its pod's log."))
            raise Waiting("slurmctld to answer")
        warnings = fallback_warning(site, rendered, marks)
        running = [each for each in self._worker_pods if pods.is_running(each, layout.WORKER)]
        # A worker that must restart to take up the new keys may not even understand the request to reload.
        keys = rendered.details["workerRestartKeys"]
        listeners = {
            each["metadata"]["name"]: each
            for each in running
            if pods.annotation(each, layout.RESTART_KEYS) == keys
        }
        if again or marks.loaded != bundle.digest_of(rendered.files):
            deliver(site, rendered.files, running, keep_old=True)
            topology.release_claims(controller, rendered)
            marks = reconfigure(site, controller, rendered, set(listeners))
            warnings = warnings and fallback_warning(site, rendered, read_marks(controller))
        await_reload(site, controller, rendered, marks, listeners)
        deliver(site, rendered.files, running, keep_old=False)
        return warnings + self._components.after_controller(rendered)

    def settle(self, rendered: Rendered, good: Rendered | None) -> list[Finding]:
        site = self.site
        pool = Pool(site, self._running_controller(), self._worker_pods)
        registered = [each for each in pool.workers if each.is_registered]
        is_stale = registration.take_in(site, rendered, registered)
        is_due = is_stale or topology.lacks_nodes(pool.controller, rendered, pool.nodes)
        # No guard has looked, and a reconfigure ends the jobs of any partition that was made by hand.
        if is_due and pool.controller.partitions().keys() <= conf.effective(rendered.files).partitions.keys():
            self.activate(rendered, again=True)
        unschedulable = site.kube.list("v1", "Node", fields="spec.unschedulable=true")
        confs = {layout.workers_name(site.name, each.name): each.conf for each in rendered.workers}
        rolls = [
            RollingUpdate(
                pool,
                wanted,
                confs[wanted["metadata"]["name"]],
                rendered.details["maxUnavailable"],
                cordoned={node["metadata"]["name"] for node in unschedulable},
                is_new=good is None or wanted not in good.objects,
                at=rendered.origins.get((wanted["kind"], wanted["metadata"]["name"]), site.origin),
            )
            for wanted in rendered.objects
            if _is_node_set(wanted)
        ]
        for roll in rolls:
            roll.step()
        pool.forget_departed({name for roll in rolls for name in roll.names})
        _wait_for([what for roll in rolls for what in roll.waits] + self._components.settle(rendered, good))
        warnings = [each for roll in rolls for each in roll.warnings]
        return warnings + registration.containment_warnings(registered, site.origin)

    def vacate(self, doomed: list[Ref]) -> None:
        stateful_sets = [ref for ref in doomed if ref.kind == "StatefulSet"]
        if not stateful_sets:
            return
        _wait_for(self._components.vacate(stateful_sets))
        try:
            pool = Pool(self.site, self._running_controller(), self._worker_pods)
        except (Trouble, Waiting):
            if all(ref.name != layout.controller_name(self.site.name) for ref in stateful_sets):
                raise
            _wait_for(
                [
                    f"the jobs on {pod['metadata']['name']}"
                    for pod in self.running(layout.WORKER)
                    if self._has_steps(pod)
                ]
            )
            return
        _wait_for([what for ref in stateful_sets for what in shrink(pool, ref, 0)])

    def _has_steps(self, pod: Object) -> bool:
        """With the controller down no job can start, and each one that runs has a socket here."""
        script = f'for path in {layout.WORKER_SPOOL}/*; do [ ! -S "$path" ] || exit 1; done'
        return run_once(self.site.kube, pod, layout.WORKER, script).code != 0

    def _running_controller(self) -> Controller:
        controller = self.controller()
        if controller is None:
            raise Waiting("slurmctld to start")
        return controller


def _is_node_set(found: Object) -> bool:
    return (found["kind"], found["metadata"]["labels"].get(labels.NAME)) == ("StatefulSet", layout.WORKER)


def _restarts(change: Change) -> bool:
    if change.live is None or change.wanted["kind"] != "StatefulSet":
        return False
    return template_of(change.live) != template_of(change.wanted)


def _wait_for(waits: list[str]) -> None:
    if waits:
        raise Waiting("; ".join(waits[:3]) + (f"; and {len(waits) - 3} more" if len(waits) > 3 else ""))


LIVE = Native
