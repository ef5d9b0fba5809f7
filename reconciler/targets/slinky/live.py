"""The slinky target on a live cluster. The operator runs the pods, and this keeps it from losing jobs."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.cluster.controller import name_jobs
from reconciler.findings import Finding, error, warning
from reconciler.kube import pods
from reconciler.kube.changes import Change
from reconciler.kube.client import FIELD_MANAGER
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Failure, Waiting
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

    def complete(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        prerequisites.require_release(self.site, spec)
        borrowed = prerequisites.borrowed_files(self.site, spec)
        return render(spec, borrowed) if borrowed else rendered

    def refreshed(self, rendered: Rendered) -> Rendered | None:
        files = dict(rendered.files)
        for ref in _of_kind(rendered, "Controller")[0]["spec"]["configFileRefs"][1:]:
            files |= prerequisites.files_in(self.site, ref["name"], self.site.origin)
        is_same = all(
            name in rendered.files and rendered.files[name].text == files[name].text for name in files
        )
        return None if is_same else replace(rendered, files=files)

    def plan(self, rendered: Rendered) -> list[Change]:
        planned = super().plan(rendered)
        for change in planned:
            if change.verb != "unchanged":
                prerequisites.require_secrets(self.site, rendered, change.wanted)
        return planned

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

    def effects(self, rendered: Rendered, planned: list[Change]) -> list[str]:
        found = []
        for change in planned:
            wanted, live, name = change.wanted, change.live, change.ref.name
            if live and change.ref.kind == "Controller":
                restarts_anyway = wanted["spec"].get("inplaceReconfigure") is False and change.fields
                if _replaces_pods(live, wanted) or restarts_anyway:
                    found.append("the operator restarts slurmctld; running jobs carry on")
            elif live and change.ref.kind == "NodeSet" and _removes_pods(live, wanted):
                found.append(f"the operator replaces or removes pods of {name}, each once it has drained")
        return found

    def hazards(self, rendered: Rendered, active: Rendered | None) -> list[Finding]:
        """With no REST API to ask, the operator takes every node for drained."""
        site, controller = self.site, self.controller()
        rolling = [
            wanted["metadata"]["name"]
            for wanted in _of_kind(rendered, "NodeSet")
            if (live := site.kube.get(Ref.of(wanted))) and _removes_pods(live, self.adjust(wanted, live))
        ]
        if not (rolling and controller) or any(map(pods.is_ready, self._pods("slurmrestd", [site.name]))):
            return []
        names = {pod["metadata"]["name"] for pod in self._pods("slurmd", rolling)}
        jobs = [job for job in controller.jobs() if not job.ended and (not job.nodes or names & {*job.nodes})]
        if not jobs:
            return []
        message = (
            f"No slurmrestd is ready, so the operator would delete pods of {', '.join(rolling)} "
            f"without draining them, at the risk of {name_jobs(jobs)}."
        )
        fix = "Mend the RestApi in a commit of its own first, or accept the loss with `slurmcd approve`."
        return [error("rest-api-not-ready", site.origin, message, fix)]

    def apply(self, rendered: Rendered, planned: list[Change]) -> None:
        prerequisites.ensure_secrets(self.site, {each.ref.kind for each in planned if each.verb == "created"})
        super().apply(rendered, planned)

    def let_restart(self, pod: Object, workload: Object) -> None:
        """A StatefulSet may wait for ever for a broken pod to be ready before it makes the mended one."""
        revision = workload.get("status", {}).get("updateRevision")
        is_stuck = pods.breakdown(pod) or pods.unschedulable(pod)
        if is_stuck and pod["metadata"]["labels"].get("controller-revision-hash") != revision:
            self.site.kube.delete(Ref.of(pod), uid=pod["metadata"]["uid"])

    def settle(self, rendered: Rendered, good: Rendered | None) -> list[Finding]:
        site, node_sets = self.site, _of_kind(rendered, "NodeSet")
        pool = self._pool([each["metadata"]["name"] for each in node_sets])
        # A removal that was called off.
        pool.resume([each for each in pool.workers if each.our_reason == _LEAVING])
        warnings: list[Finding] = []
        waits: list[str] = []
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
                waits += _awaited(live, [pool.now(pod) for pod in found])
            if live and "replicas" in wanted["spec"] and (scaler := _autoscaler_of(live)):
                message = f"The replicas of {ref} are left to {scaler}, which has scaled it."
                fix = "Remove replicas from the values, or take it back with one `kubectl scale`."
                warnings.append(warning("replicas-left-to-autoscaler", at, message, fix))
        if waits:
            raise Waiting("; ".join(waits[:3]))
        return warnings

    def vacate(self, doomed: list[Ref]) -> None:
        """The operator drains a NodeSet that shrinks, but not one that is deleted."""
        names = [ref.name for ref in doomed if ref.kind == "NodeSet"]
        if not any(pods.is_running(pod, "slurmd") for pod in self._pods("slurmd", names)):
            return
        pool = self._pool(names)
        pool.drain(pool.workers, _LEAVING)
        if waits := [pool.describe_drain(each) for each in pool.workers if not pool.is_empty(each)]:
            raise Waiting("; ".join(waits[:3]))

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


def _removes_pods(live: Object, wanted: Object) -> bool:
    now = live["spec"].get("replicas", 1)
    return _replaces_pods(live, wanted) or wanted["spec"].get("replicas", now) < now


def _is_current(pod: Object, node_set: Object) -> bool:
    status = node_set.get("status", {})
    is_seen = status.get("observedGeneration") == node_set["metadata"]["generation"]
    revision = pod["metadata"]["labels"].get("controller-revision-hash", "")
    return bool(is_seen and status.get("nodeSetHash") and revision.endswith(status["nodeSetHash"]))


def _awaited(node_set: Object, workers: list[Worker]) -> Iterator[str]:
    """A pod that no Kubernetes node has room for is not waited for, since that may take days."""
    ref, status = Ref.of(node_set), node_set.get("status", {})
    replicas = node_set["spec"].get("replicas", 1)
    if status.get("observedGeneration") != node_set["metadata"]["generation"]:
        yield f"the operator to see {ref}"
    elif len(workers) != replicas or status.get("updatedReplicas", 0) < replicas:
        yield f"the operator to drain and roll {ref}"
    else:
        for worker in workers:
            if not (worker.is_registered or pods.unschedulable(worker.pod)):
                yield f"{worker.name} to register"


LIVE = Slinky
