"""The native target on a live cluster, where slurmcd does what an operator would."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property

from reconciler.cluster.assets import Asset
from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.placeholders import is_placeholder
from reconciler.cluster.stops import Failure, Waiting, wait_for
from reconciler.components.autoscale.policy import NAME as AUTOSCALE
from reconciler.components.autoscale.templates import set_of, with_gates
from reconciler.components.autoscale.tend import wake_the_rest
from reconciler.components.directory.clashes import displaced_by
from reconciler.components.live import LiveComponents, tend
from reconciler.components.login.lockout import lock_out
from reconciler.components.tending import Visit
from reconciler.findings import Finding, Trouble, error
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import run_once
from reconciler.render import labels
from reconciler.render.accounts import qos_to_be_found
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm.compare import not_live
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets import topology
from reconciler.targets.base import Plan, Target
from reconciler.targets.native.additions import with_additions
from reconciler.targets.native.admission import require_startable
from reconciler.targets.native.assets import assets_of
from reconciler.targets.native.config_maps import with_config_maps
from reconciler.targets.native.effects import effects_of, is_node_set, restarts
from reconciler.targets.native.reconfigure import (
    Marks,
    await_reload,
    fallback_warning,
    load,
    read_marks,
)
from reconciler.targets.native.restart import current_controller, replace_if_hung
from reconciler.targets.native.worker_files import WorkerFiles, outdated
from reconciler.topology.claims import labels_decide, misplaced
from reconciler.workers import registration, stragglers
from reconciler.workers.pool import Pool
from reconciler.workers.rolling_update import FILES, RollingUpdate, shrink
from reconciler.workloads import bundle, layout
from reconciler.workloads.delivery import mark_unloaded
from reconciler.workloads.keys import ensure_keys
from reconciler.workloads.objects import main_container
from reconciler.workloads.stateful_sets import START_SECONDS, is_current


class Native(Target):
    # As `plan`, `prepare` and `start` found them.
    _controller_image: str
    _are_files_new: bool
    _files: WorkerFiles
    _marks: Marks

    @cached_property
    def _components(self) -> LiveComponents:
        return LiveComponents(self.site, self.controller)

    @cached_property
    def _controller_pod(self) -> Object | None:
        return next(iter(self.site.pods(layout.CONTROLLER)), None)

    @cached_property
    def _pods_of_sets(self) -> list[Object]:
        return self.site.pods(layout.WORKER, placeholders=True)

    @cached_property
    def _worker_pods(self) -> list[Object]:
        return [pod for pod in self._pods_of_sets if not is_placeholder(pod)]

    @cached_property
    def _placeholders(self) -> list[Object]:
        return [pod for pod in self._pods_of_sets if is_placeholder(pod)]

    @cached_property
    def _pool(self) -> Pool:
        return Pool(self.site, self._running_controller(), self._worker_pods, self._placeholders)

    def controller(self) -> Controller | None:
        return self._controller

    @cached_property
    def _controller(self) -> Controller | None:
        pod = self._controller_pod
        if pod is None or not pods.is_running(pod, layout.CONTROLLER):
            return None
        return Controller(self.site.shell(pod, layout.CONTROLLER), f"{layout.RUN}/client.conf")

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        return with_config_maps(self, spec, topology.with_etc_config_maps(self, spec, rendered))

    def with_files(self, rendered: Rendered) -> Rendered:
        ours, data = ("ConfigMap", f"{self.site.name}-config"), bundle.config_map_data(rendered.files)
        objects = [
            {**each, "data": data} if (each["kind"], each["metadata"]["name"]) == ours else each
            for each in rendered.objects
        ]
        return replace(rendered, objects=objects)

    def plan(self, rendered: Rendered) -> Plan:
        self._controller_image = rendered.controller_image or ""
        writes = super().plan(with_gates(self._components.staged(rendered))).writes
        restarted = [each for each in writes if restarts(each)]
        for write in restarted:
            require_startable(self.site, rendered, write.wanted)
        reconfigures = any(each.ref.name == layout.controller_name(self.site.name) for each in restarted)
        effects, replaced = effects_of(rendered, writes)
        return Plan(writes, effects, reconfigures, replaced)

    def may_claim(self, live: Object) -> bool:
        """Also a claim that someone has made in place of a lost one."""
        is_put_back = live["kind"] == "PersistentVolumeClaim" and not self.site.is_new
        return super().may_claim(live) or (
            is_put_back and labels.CLUSTER not in live["metadata"].get("labels", {})
        )

    @cached_property
    def _knows_profiles(self) -> bool:
        return int(self.site.kube.request("GET", "/version")["gitVersion"].split(".")[1]) >= 30

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        wanted = with_additions(wanted, live, self._controller_image, lambda: self._knows_profiles)
        if live is None or not is_node_set(wanted) or live["spec"]["replicas"] <= wanted["spec"]["replicas"]:
            return wanted
        prefix = f"{wanted['metadata']['name']}-"
        ordinals = [pod["metadata"]["name"].removeprefix(prefix) for pod in self._pods_of_sets]
        present = max((int(each) + 1 for each in ordinals if each.isdigit()), default=0)
        replicas = max(min(present, live["spec"]["replicas"]), wanted["spec"]["replicas"])
        return {**wanted, "spec": {**wanted["spec"], "replicas": replicas}}

    def assets(self, rendered: Rendered, plan: Plan | None) -> Iterable[Asset]:
        def current() -> Controller | None:
            """An outdated pod may have other volumes."""
            pod = self._controller_pod
            return self.controller() if pod and is_current(pod, rendered.objects) else None

        return assets_of(self.site, rendered, plan, current) if rendered.objects else ()

    def drift(self, rendered: Rendered, controller: Controller) -> list[Finding]:
        moved = sorted(misplaced(controller.nodes(), rendered.files)) if labels_decide(rendered) else []
        return [not_live(f"{name} has been moved in the topology.", self.site.origin) for name in moved]

    def as_found(self) -> Rendered | None:
        site = self.site
        config = site.kube.get(Ref("v1", "ConfigMap", site.namespace, f"{site.name}-config"))
        try:
            files = bundle.files_in((config or {})["data"])
        except (KeyError, ValueError):
            return None
        found = site.kube.list(
            "apps/v1", "StatefulSet", site.namespace, labels=f"{labels.CLUSTER}={site.name}"
        )
        specs = {each["metadata"]["name"]: each["spec"]["template"] for each in found}
        control = specs.get(layout.controller_name(site.name))
        names = [each["metadata"].get("labels", {}).get(layout.NODE_SET) for each in specs.values()]
        return Rendered(
            objects=[],
            files=files,
            controller_image=main_container(control["spec"])["image"] if control else None,
            workers=[WorkerSet(name=name, image="", conf="") for name in names if name],
            details=self._components.details_found(files, layout.accounting_name(site.name) in specs),
        )

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        rendered = change.after.rendered
        snapshot = replace(
            snapshot,
            old_workers=outdated(rendered, self._worker_pods),
            displaced=displaced_by(self.site, change),
        )
        if not qos_to_be_found(rendered, change.at):
            return snapshot
        return replace(snapshot, lasting_qos=self._components.lasting_qos(rendered))

    def lock_out(self, running: Rendered, users: Mapping[str, int]) -> list[Finding]:
        if "users" not in running.details:
            return []
        workers = self.running(layout.WORKER) if "ssh" in running.details else []
        return lock_out(self.site, users, self.running(layout.LOGIN) + workers)

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        if any(write.verb == "created" or restarts(write) for write in plan.writes):
            ensure_keys(self.site)
            self._components.ensure_secrets(rendered)
        super().apply(rendered, plan)

    def prepare(self, rendered: Rendered, good: Rendered | None, running: Rendered | None) -> None:
        self._are_files_new = good is None or good.files != rendered.files
        self._files = WorkerFiles(self.site, rendered, running, self._worker_pods)
        wake_the_rest(self.site, rendered, self._placeholders, lambda: self._pool)
        self._components.before_controller(rendered, good)

    def revive(self, rendered: Rendered) -> None:
        pod, controller = self._controller_pod, self.controller()
        if pod and controller and not read_marks(controller).loaded:
            replace_if_hung(self.site, rendered, pod)

    def start(self, rendered: Rendered) -> bool:
        site = self.site
        pod = current_controller(site, rendered, self._controller_pod)
        controller = self._running_controller()
        self._marks = marks = read_marks(controller)
        if not marks.booted:
            if time.time() - (pods.started_at(pod, layout.CONTROLLER) or 0) > START_SECONDS:
                message = f"slurmctld has not answered in {START_SECONDS} s."
                fix = f"See `kubectl -n {site.namespace} logs --all-containers {pod['metadata']['name']}`."
                raise Failure(error("controller-down", site.origin, message, fix))
            raise Waiting("slurmctld to answer")
        return (
            marks.loaded == bundle.digest_of(rendered.files)
            and self._take_in(rendered)
            and self._catch_up(rendered)
            and not topology.lacks_nodes(controller, rendered, self._pool.nodes)
        )

    def _take_in(self, rendered: Rendered) -> bool:
        """False if a new worker has older files, which takes a reconfigure."""
        registered = [each for each in self._pool.workers if each.is_registered]
        if is_stale := registration.take_in(self.site, rendered, registered):
            mark_unloaded(self._pool.controller)
        return not is_stale

    def _catch_up(self, rendered: Rendered) -> bool:
        """False if a worker is back that has missed a reconfigure."""
        if is_due := stragglers.catch_up(self.site, rendered, self._pool.workers):
            mark_unloaded(self._pool.controller)
        return not is_due

    def _unready(self) -> set[str]:
        """The workers that must take no job until they have the files."""
        behind = {each["metadata"]["name"] for each in self._worker_pods if stragglers.is_behind(each)}
        return behind | self._files.lacking()

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        site, controller, marks = self.site, self._running_controller(), self._marks
        warnings = fallback_warning(site, rendered, marks)
        running = self._reachable()
        # A worker that must restart to take up the new keys may not even understand the request to reload.
        keys = rendered.details["workerRestartKeys"]
        listeners = {
            each["metadata"]["name"]: each
            for each in running
            if pods.annotation(each, layout.RESTART_KEYS) == keys
        }
        if reconfigure:
            self._files.deliver_first(lambda: self._pool)
            vars(self).pop("_pool", None)
            topology.release_claims(controller, rendered)
            marks = load(site, controller, rendered, reconfigure, listeners)
            warnings = warnings and fallback_warning(site, rendered, read_marks(controller))
        await_reload(site, controller, rendered, marks, listeners, self._are_files_new)
        if (left := self._reachable()) != running:
            # Before the probe, which would wait for them.
            vars(self).pop("_pool", None)
            self._pool.drain([each for each in self._pool.workers if stragglers.is_behind(each.pod)], FILES)
        self._files.deliver_last(left)
        return warnings + self._components.after_controller(rendered)

    def _reachable(self) -> list[Object]:
        running = (each for each in self._worker_pods if pods.is_running(each, layout.WORKER))
        return [each for each in running if not stragglers.is_behind(each)]

    def settle(self, rendered: Rendered, good: Rendered | None, may_shrink: bool) -> list[Finding]:
        site, pool = self.site, self._pool
        if not self._take_in(rendered):
            raise Waiting("a reconfigure for the workers that have just started")
        unschedulable = site.kube.list("v1", "Node", fields="spec.unschedulable=true")
        confs = {layout.workers_name(site.name, each.name): each.conf for each in rendered.workers}
        lack_files = self._unready()
        before = {Ref.of(each): each for each in good.objects} if good else {}
        rolls = [
            RollingUpdate(
                pool,
                wanted,
                confs[wanted["metadata"]["name"]],
                rendered.details["maxUnavailable"],
                cordoned={node["metadata"]["name"] for node in unschedulable},
                lack_files=lack_files,
                good=before.get(Ref.of(wanted)),
                may_shrink=may_shrink,
                at=rendered.origins.get((wanted["kind"], wanted["metadata"]["name"]), site.origin),
                is_autoscaled=set_of(wanted) in rendered.details.get(AUTOSCALE, {}),
            )
            for wanted in rendered.objects
            if is_node_set(wanted)
        ]
        for roll in rolls:
            roll.step()
        pool.forget_departed({name for roll in rolls for name in roll.names})
        warnings = [each for roll in rolls for each in roll.warnings]
        warnings += tend(visit := Visit(site, rendered, good, pool))
        waits = visit.waits + [what for roll in rolls for what in roll.waits]
        wait_for(waits + self._components.settle(rendered, good))
        is_served = any(each.is_usable and each.name not in lack_files for each in pool.workers)
        if any(roll.replicas for roll in rolls) and not (is_served or any(roll.can_wake for roll in rolls)):
            fix = "Repair what the warnings and `sinfo -R` name. Commits are still applied."
            warnings.append(error("no-usable-worker", site.origin, "No worker can run a job.", fix))
        registered = [each for each in pool.workers if each.is_registered]
        return warnings + registration.warnings(registered, site.origin)

    def drain(self, doomed: list[Ref]) -> None:
        stateful_sets = [ref for ref in doomed if ref.kind == "StatefulSet"]
        if not stateful_sets:
            return
        wait_for(self._components.drain(stateful_sets))
        try:
            pool = self._pool
        except (Trouble, Waiting):
            if all(ref.name != layout.controller_name(self.site.name) for ref in stateful_sets):
                raise
            wait_for(
                [
                    Waiting(f"the jobs on {pod['metadata']['name']}", for_jobs=True)
                    for pod in self.running(layout.WORKER)
                    if self._has_steps(pod)
                ]
            )
            return
        wait_for([what for ref in stateful_sets for what in shrink(pool, ref, 0)])

    def _has_steps(self, pod: Object) -> bool:
        """With the controller down no job can start, and each one that runs has a socket here."""
        script = f'for path in {layout.WORKER_SPOOL}/*; do [ ! -S "$path" ] || exit 1; done'
        return run_once(self.site.kube, pod, layout.WORKER, script).code != 0

    def _running_controller(self) -> Controller:
        controller = self.controller()
        if controller is None:
            raise Waiting("slurmctld to start")
        return controller


LIVE = Native
