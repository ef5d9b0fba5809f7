"""The slinky target on a live cluster. The operator runs the pods, and this keeps it from losing jobs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.cluster.stops import Failure, Waiting, wait_for
from reconciler.components.live import CONVERSION_SECONDS
from reconciler.findings import Finding, error, warning
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube import pods
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Plan
from reconciler.targets.operated import discovery
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.operated.target import Operated
from reconciler.targets.slinky import prerequisites
from reconciler.targets.slinky.render import render
from reconciler.workers.pool import Pool, Worker

# The fields of a resource that its pods are made of.
_POD_FIELDS = {
    "Controller": ("slurmctld", "logfile", "template", "configFileRefs", "inplaceReconfigure"),
    "NodeSet": ("slurmd", "logfile", "template", "extraConf"),
}
_COMPONENTS = {"Accounting": "slurmdbd", "RestApi": "slurmrestd", "LoginSet": "login", "NodeSet": "slurmd"}
_LEAVING = "its node set is being removed"


class Slinky(Operated):
    def resource(self) -> Object | None:
        return self.site.kube.get(Ref(API, "Controller", self.site.namespace, self.site.name))

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        prerequisites.require_release(self.site, spec)
        borrowed = prerequisites.borrowed_files(self.site, spec)
        return render(spec, borrowed) if borrowed else rendered

    def refresh(self, rendered: Rendered) -> Rendered | None:
        files = dict(rendered.files)
        for ref in _of_kind(rendered, "Controller")[0]["spec"]["configFileRefs"][1:]:
            files |= prerequisites.files_in(self.site, ref["name"], self.site.origin)
        is_same = all(
            name in rendered.files and rendered.files[name].text == files[name].text for name in files
        )
        return None if is_same else replace(rendered, files=files)

    def plan(self, rendered: Rendered) -> Plan:
        writes = super().plan(rendered).writes
        needed = [each for each in writes if each.is_needed]
        for write in needed:
            prerequisites.require_secrets(self.site, rendered, write.wanted)
        reconfigures = any(each.ref.kind in ("ConfigMap", "Controller", "NodeSet") for each in needed)
        return Plan(writes, list(_effects(writes)), reconfigures)

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        if wanted["kind"] != "NodeSet":
            return wanted
        fields = dict(wanted["spec"])
        if live and _autoscaler_of(live):
            fields.pop("replicas", None)
        else:
            # To stop giving the field would reset it.
            fields.setdefault("replicas", live["spec"].get("replicas", 1) if live else 1)
        return {**wanted, "spec": fields}

    def as_found(self) -> Rendered | None:
        site, resource, workload = self.site, self.resource(), self.workload()
        if resource is None or workload is None:
            return None
        pod = workload["spec"]["template"]["spec"]
        files = discovery.projection_of(site.kube, site.namespace, pod).files
        names = [each["metadata"]["name"] for each in discovery.node_sets_of(site.kube, resource)]
        return Rendered(
            objects=[],
            files={name: SlurmFile(text) for name, text in files.items()},
            controller_image=discovery.container_of(pod, "slurmctld")["image"],
            workers=[WorkerSet(name=name.removeprefix(f"{site.name}-"), image="", conf="") for name in names],
        )

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        """With no REST API to ask, the operator takes every node for drained."""
        rolling = [write.ref for write in change.writes if _removes_pods(write)]
        if not rolling or any(map(pods.is_ready, self._pods("slurmrestd", [self.site.name]))):
            return snapshot
        found = {ref: self._pods("slurmd", [ref.name]) for ref in rolling}
        names = {ref: [pod["metadata"]["name"] for pod in some] for ref, some in found.items()}
        return replace(snapshot, undrained={ref: frozenset(some) for ref, some in names.items() if some})

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        created = {each.ref.kind for each in plan.writes if each.verb == "created"}
        prerequisites.ensure_secrets(self.site, created)
        super().apply(rendered, plan)

    def prepare(self, rendered: Rendered, good: Rendered | None, running: Rendered | None) -> None:
        """A new slurmdbd must be up before its commit counts, and so before one that upgrades slurmctld."""
        image = rendered.accounting_image
        if not (image and running) or running.accounting_image in (None, image):
            return
        found = self._pods("slurmdbd", [self.site.name])
        new = [pod for pod in found if discovery.container_of(pod["spec"], "slurmdbd").get("image") == image]
        if not new:
            raise Waiting("the operator to restart slurmdbd")
        if not pods.is_ready(pod := new[0]):
            converts = pods.is_running(pod, "slurmdbd")
            raise Waiting(self.site.causes.of_pod(pod), at_least=CONVERSION_SECONDS * converts)

    def let_restart(self, pod: Object, workload: Object) -> None:
        """A StatefulSet may wait for ever for a broken pod to be ready before it makes the mended one."""
        revision = workload.get("status", {}).get("updateRevision")
        is_stuck = pods.breakdown(pod) or pods.failed_pull(pod) or pods.unschedulable(pod)
        if is_stuck and pod["metadata"]["labels"].get("controller-revision-hash") != revision:
            self.site.kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])

    def settle(self, rendered: Rendered, good: Rendered | None, may_shrink: bool) -> list[Finding]:
        site, node_sets = self.site, _of_kind(rendered, "NodeSet")
        pool = self._pool([each["metadata"]["name"] for each in node_sets])
        # A removal that was called off.
        pool.resume([each for each in pool.workers if each.our_reason == _LEAVING])
        warnings: list[Finding] = []
        waits: list[Waiting] = []
        for wanted in rendered.objects:
            ref, is_new = Ref.of(wanted), good is None or wanted not in good.objects
            if ref.kind not in _COMPONENTS:
                continue
            at = rendered.origins.get((ref.kind, ref.name), site.origin)
            found = self._pods(_COMPONENTS[ref.kind], [ref.name])
            live = site.kube.get(ref) if ref.kind == "NodeSet" else None
            for pod in [each for each in found if pods.breakdown(each) or pods.unschedulable(each)][:1]:
                message = f"{ref} can't run its {pods.describe_wait(pod)}."
                fix = f"See `kubectl -n {site.namespace} describe pod {pod['metadata']['name']}`."
                if is_new and live and pods.breakdown(pod) and _is_current(pod, live):
                    raise Failure(error("pod-not-running", at, message, fix))
                warnings.append(warning("pod-not-running", at, message, fix))
            if live and is_new:
                waits += _awaited(live, pool, [pool.now(pod) for pod in found])
            if live and "replicas" in wanted["spec"] and (scaler := _autoscaler_of(live)):
                message = f"The replicas of {ref} are left to {scaler}, which has scaled it."
                fix = "Remove replicas from the values, or take it back with one `kubectl scale`."
                warnings.append(warning("replicas-left-to-autoscaler", at, message, fix))
        wait_for(waits)
        return warnings

    def drain(self, doomed: list[Ref]) -> None:
        """The operator drains a NodeSet that shrinks, but not one that is deleted."""
        names = [ref.name for ref in doomed if ref.kind == "NodeSet"]
        if not any(pods.is_running(pod, "slurmd") for pod in self._pods("slurmd", names)):
            return
        pool = self._pool(names)
        pool.drain(pool.workers, _LEAVING)
        wait_for([pool.await_drain(each) for each in pool.workers if not pool.is_empty(each)])

    def _pods(self, component: str, owners: list[str]) -> list[Object]:
        return discovery.pods_of(self.site.kube, self.site.namespace, component, owners)

    def _pool(self, node_sets: list[str]) -> Pool:
        controller = self.controller()
        if controller is None:
            raise Waiting("slurmctld to start")
        return Pool(self.site, controller, self._pods("slurmd", node_sets))


def _of_kind(rendered: Rendered, kind: str) -> list[Object]:
    return [each for each in rendered.objects if each["kind"] == kind]


def _autoscaler_of(live: Object) -> str | None:
    """Whoever last used the scale subresource, unless that was a person."""
    for entry in live["metadata"].get("managedFields", []):
        is_scaler = entry.get("subresource") == "scale" and "f:replicas" in entry["fieldsV1"].get(
            "f:spec", {}
        )
        if is_scaler and not entry["manager"].startswith(("kubectl", FIELD_MANAGER)):
            return str(entry["manager"])
    return None


def _replaces_pods(live: Object, wanted: Object) -> bool:
    return any(live["spec"].get(key) != wanted["spec"].get(key) for key in _POD_FIELDS[wanted["kind"]])


def _removes_pods(write: Write) -> bool:
    if write.live is None or write.ref.kind != "NodeSet":
        return False
    now = write.live["spec"].get("replicas", 1)
    return _replaces_pods(write.live, write.wanted) or write.wanted["spec"].get("replicas", now) < now


def _effects(writes: Sequence[Write]) -> Iterator[str]:
    for write in writes:
        if write.live and write.ref.kind == "Controller":
            restarts_anyway = write.wanted["spec"].get("inplaceReconfigure") is False and write.fields
            if _replaces_pods(write.live, write.wanted) or restarts_anyway:
                yield "the operator restarts slurmctld; running jobs carry on"
        elif _removes_pods(write):
            yield f"the operator replaces or removes pods of {write.ref.name}, each once it has drained"


def _is_current(pod: Object, node_set: Object) -> bool:
    status = node_set.get("status", {})
    is_seen = status.get("observedGeneration") == node_set["metadata"]["generation"]
    revision = pod["metadata"]["labels"].get("controller-revision-hash", "")
    return bool(is_seen and status.get("nodeSetHash") and revision.endswith(status["nodeSetHash"]))


def _awaited(node_set: Object, pool: Pool, workers: list[Worker]) -> Iterator[Waiting]:
    """A pod that no Kubernetes node has room for is not waited for, since that may take days."""
    ref, status = Ref.of(node_set), node_set.get("status", {})
    replicas = node_set["spec"].get("replicas", 1)
    if status.get("observedGeneration") != node_set["metadata"]["generation"]:
        yield Waiting(f"the operator to see {ref}", left=replicas)
    elif len(workers) != replicas or status.get("updatedReplicas", 0) < replicas:
        left = abs(len(workers) - replicas) + replicas - status.get("updatedReplicas", 0)
        yield Waiting(f"the operator to drain and roll {ref}", left=left)
        yield from (pool.await_drain(each) for each in workers if each.is_closed and not pool.is_empty(each))
    else:
        for worker in workers:
            if not (worker.is_registered or pods.unschedulable(worker.pod)):
                yield pool.await_start(worker)


LIVE = Slinky
