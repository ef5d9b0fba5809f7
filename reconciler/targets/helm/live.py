"""The helm target on a live cluster: one chart after another, each healthy before the next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from reconciler.cluster.controller import Controller, Reconfigure
from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Finding, Origin, Refusal
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot, Unknown
from reconciler.kube import changes, pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render import labels
from reconciler.render.rendered import VOLATILE, Rendered
from reconciler.slurm.queue import name_jobs
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Plan, Target
from reconciler.targets.helm import health, slurm
from reconciler.targets.helm.expand import CRD, RELEASE, defined_kinds, expand, kind_of
from reconciler.targets.helm.generated import filled
from reconciler.targets.helm.output import HOOK
from reconciler.targets.operated.discovery import container_of

_UNTRIED = ("no dry run yet",)
# Custom resources whose removal takes workers away.
_HOLD_WORKERS = ("NodeSet", "SlurmCluster")


_OF_A_POD = {
    "serviceAccountName": "ServiceAccount",
    "priorityClassName": "PriorityClass",
    "runtimeClassName": "RuntimeClass",
}


class Helm(Target):
    # The object that is being planned, and its first rendering if the chart makes up a part of it.
    _wanted: Object
    _fresh: Object | None

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        kube = self.site.kube
        served = [
            each["groupVersion"]
            for group in kube.request("GET", "/apis")["groups"]
            for each in group["versions"]
        ]
        flags = (
            f"--kube-version={kube.request('GET', '/version')['gitVersion']}",
            f"--api-versions={','.join(sorted(served))}",
        )
        return expand(spec, rendered, tree, flags, self._is_namespaced)

    def _is_namespaced(self, found: Object) -> bool:
        try:
            return self.site.kube.resource(found["apiVersion"], found["kind"])[1]
        except ApiError as answer:
            if not answer.is_missing:
                raise
            return True  # The dry run is going to refuse it.

    def plan(self, rendered: Rendered) -> Plan:
        """What needs a namespace, a CRD or anything else that an earlier step brings is tried in `apply`."""
        kube, planned = self.site.kube, []
        namespaces = {Ref.of(each).namespace for each in rendered.objects} - {""}
        missing = {name for name in namespaces if not kube.has_namespace(name)}
        unsettled: set[tuple[str, str]] = set()
        coming: set[tuple[str, str]] = set()
        for number, wanted in enumerate(rendered.objects):
            write = None
            try:
                is_early = kind_of(wanted) in unsettled or coming & _looked_up(wanted)
                if Ref.of(wanted).namespace not in missing and not is_early:
                    write = self._plan(rendered, number)
            except ApiError as answer:
                if not answer.is_webhook_down:
                    raise
            write = write or self._untried(wanted)
            if wanted["kind"] == CRD and (write.alters or not health.is_established(write.live)):
                unsettled.update(kind for kind, _ in defined_kinds([wanted]))
            coming |= {(write.ref.kind, write.ref.name)} if write.live is None else set()
            planned.append(write)
        effects = [f"the pods of {write.ref} restart" for write in planned if _rolls(write)]
        return Plan(
            planned, effects, reconfigures=any(write.is_needed for write in planned), restarts=effects
        )

    def _plan(self, rendered: Rendered, number: int) -> Write:
        self._wanted, self._fresh = rendered.objects[number], rendered.details[VOLATILE].get(str(number))
        return self.plan_object(rendered, self._wanted)

    def _untried(self, wanted: Object) -> Write:
        live = self.site.kube.get(Ref.of(wanted))
        return Write("configured" if live else "created", wanted, live, _UNTRIED)

    def may_claim(self, live: Object) -> bool:
        """Ours, or else part of the Helm release that has this chart's name and namespace."""
        if labels.CLUSTER in live["metadata"].get("labels", {}):
            return super().may_claim(live)
        if pods.annotation(live, RELEASE[0]):
            return all(pods.annotation(live, key) == pods.annotation(self._wanted, key) for key in RELEASE)
        # Helm leaves its mark on none of these.
        is_hook = all(pods.annotation(each, HOOK) for each in (live, self._wanted))
        return is_hook or live["kind"] in (CRD, "Namespace")

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        adjusted: Object = filled(wanted, self._fresh, live) if self._fresh else wanted
        return adjusted

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        kube, done = self.site.kube, 0
        for stage in _stages(rendered, plan.writes):
            if any(write.is_needed for write in stage):
                self._await_health(rendered, rendered.objects[:done])
                for number, write in enumerate(self._tried(rendered, stage, done), done):
                    tried = self._tried_late(rendered, number) if write.fields == _UNTRIED else write
                    changes.apply(kube, tried, self.site.agreed)
            done += len(stage)

    def _tried(self, rendered: Rendered, stage: list[Write], first: int) -> list[Write]:
        """All of a chart passes its dry run before any of it is written, but for what needs the rest."""
        coming = {(each.ref.kind, each.ref.name) for each in stage if each.live is None}
        for name in {each.ref.namespace for each in stage if each.fields == _UNTRIED} - {""}:
            self.site.kube.ensure_namespace(name)
        try:
            return [
                self._plan(rendered, number)
                if write.fields == _UNTRIED and not coming & _looked_up(write.wanted)
                else write
                for number, write in enumerate(stage, first)
            ]
        except Refusal as refusal:
            # Discovery lags a moment behind a CRD that has just been established.
            brought = dict(defined_kinds(rendered.objects))
            for write in stage:
                if kind_of(write.wanted) in brought and self._is_coming(rendered, write.wanted):
                    raise Waiting(f"Kubernetes to serve {write.ref.kind}") from None
            raise Failure(*refusal.findings) from None

    def _tried_late(self, rendered: Rendered, number: int) -> Write:
        try:
            return self._plan(rendered, number)
        except Refusal as refusal:
            # Admission reads from a cache, which lags a moment.
            for kind, name in _looked_up(rendered.objects[number]):
                if re.search(rf'{re.escape(name)}"? (not|was) found', str(refusal)):
                    raise Waiting(f"Kubernetes to know the {kind} {name}") from None
            raise Failure(*refusal.findings) from None

    def _is_coming(self, rendered: Rendered, wanted: Object) -> bool:
        crds = (each for each in rendered.objects if kind_of(wanted) in dict(defined_kinds([each])))
        versions = {
            version["name"] for crd in crds for version in crd["spec"]["versions"] if version["served"]
        }
        try:
            self.site.kube.resource(wanted["apiVersion"], wanted["kind"])
        except ApiError:
            return wanted["apiVersion"].rpartition("/")[2] in versions
        return False

    def _await_health(self, rendered: Rendered, objects: list[Object]) -> None:
        for number, ref in enumerate(map(Ref.of, objects)):
            live = self.site.kube.get(ref) if ref.kind in health.WATCHED else None
            what = health.awaited(self.site.kube, live, self._origin(rendered, ref)) if live else None
            if what:
                raise Waiting(what, left=len(rendered.objects) - number)

    def _origin(self, rendered: Rendered, ref: Ref) -> Origin:
        return rendered.origins.get((ref.kind, ref.name), self.site.origin)

    def running(self, component: str) -> list[Object]:
        return slurm.running(self.site, component)

    @cached_property
    def _slurm(self) -> slurm.Slurm | None:
        return next((slurm.Slurm(self.site, pod) for pod in self.running("slurmctld")), None)

    def controller(self) -> Controller | None:
        return self._slurm.controller if self._slurm else None

    def as_found(self) -> Rendered | None:
        return Rendered(objects=[], files=self._slurm.files()) if self._slurm else None

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        """An operator drains its workers before it replaces them. Kubernetes does not."""
        rendered, config = change.after.rendered, snapshot.config
        undrained = dict.fromkeys(
            (each.ref for each in change.writes if _stops_workers(each)), frozenset[str]()
        )
        is_whole = rendered.files and _has_own_slurm_conf(rendered)
        if is_whole or self._slurm is None or isinstance(config, Unknown):
            return replace(snapshot, undrained=undrained)
        return replace(
            snapshot, undrained=undrained, operators_lines=self._slurm.operators_lines(change, config)
        )

    def start(self, rendered: Rendered) -> bool:
        self._await_health(rendered, rendered.objects)
        if not rendered.details["slurm"]:
            return True
        vars(self).pop("_slurm", None)  # The pod that the guards asked may have been replaced.
        if self._slurm is None:
            raise Waiting(f"a pod in {self.site.namespace} to run a container called slurmctld")
        return self._slurm.has_loaded(rendered)

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        return (
            self._slurm.activate(rendered, reconfigure) if rendered.details["slurm"] and self._slurm else []
        )

    def drain(self, doomed: list[Ref]) -> None:
        for ref in doomed:
            live = self.site.kube.get(ref) if ref.kind in (*health.WATCHED, *_HOLD_WORKERS) else None
            if not (live and (ref.kind in _HOLD_WORKERS or _has_workers(live))):
                continue
            if (controller := self.controller()) is None:
                if self.running("slurmd"):
                    raise Waiting(f"slurmctld to say whether jobs run, before {ref} is deleted")
            elif jobs := [job for job in controller.jobs() if job.nodes and not job.ended]:
                raise Waiting(f"{name_jobs(jobs)} to end before {ref} is deleted", for_jobs=True)


def _stages(rendered: Rendered, planned: Sequence[Write]) -> Iterator[list[Write]]:
    rest = iter(planned)
    return (list(islice(rest, count)) for _, count in rendered.details["stages"])


def _looked_up(found: Object) -> set[tuple[str, str]]:
    """The kinds and names of what Kubernetes must have before it admits this."""
    if found["kind"] in ("RoleBinding", "ClusterRoleBinding") and isinstance(found.get("roleRef"), dict):
        return {(str(found["roleRef"].get("kind")), str(found["roleRef"].get("name")))}
    spec = found.get("spec") if found["kind"] == "Pod" else None
    return {
        (kind, str(spec[key])) for key, kind in _OF_A_POD.items() if isinstance(spec, dict) and key in spec
    }


def _has_own_slurm_conf(rendered: Rendered) -> bool:
    return any(
        each["kind"] == "ConfigMap" and "slurm.conf" in (each.get("data") or {}) for each in rendered.objects
    )


def _has_workers(found: Object) -> bool:
    is_workload = found["kind"] in ("DaemonSet", "Deployment", "StatefulSet")
    pod = ((found.get("spec") or {}).get("template") or {}).get("spec") if is_workload else None
    return bool(pod and container_of(pod, "slurmd"))


def _rolls(write: Write) -> bool:
    return write.ref.kind in health.WATCHED and any(each.startswith("spec.template") for each in write.fields)


def _stops_workers(write: Write) -> bool:
    if write.live is None or not _has_workers(write.wanted):
        return False
    had = write.live["spec"].get("replicas", 0)
    return _rolls(write) or write.fields == _UNTRIED or (write.wanted["spec"].get("replicas", had) or 0) < had


LIVE = Helm
