"""The helm target on a live cluster: one chart after another, each healthy before the next."""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from reconciler.cluster.controller import Controller, Job, name_jobs
from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.kube import changes, pods
from reconciler.kube.changes import Change
from reconciler.kube.client import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.render.rendered import VOLATILE, Rendered
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Failure, Target, Waiting
from reconciler.targets.helm import health, slurm
from reconciler.targets.helm.expand import CRD, RELEASE, defined_kinds, expand, kind_of
from reconciler.targets.helm.generated import filled
from reconciler.targets.helm.output import HOOK
from reconciler.targets.operated.discovery import container_of

_CHART = "helm.sh/chart"
_UNTRIED = ("no dry run yet",)
# Custom resources whose removal takes workers away.
_HOLD_WORKERS = ("NodeSet", "SlurmCluster")


class Helm(Target):
    # The object that is being planned, and its first rendering if the chart makes up a part of it.
    _wanted: Object
    _fresh: Object | None

    def complete(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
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
            if answer.status != 404:
                raise
            return True  # The dry run is going to refuse it.

    def plan(self, rendered: Rendered) -> list[Change]:
        """What needs a namespace, CRD or webhook that an earlier step brings gets its dry run in `apply`."""
        kube, planned = self.site.kube, []
        namespaces = {Ref.of(each).namespace for each in rendered.objects} - {""}
        missing = {name for name in namespaces if kube.get(Ref("v1", "Namespace", "", name)) is None}
        unsettled: set[tuple[str, str]] = set()
        for number, wanted in enumerate(rendered.objects):
            change = None
            try:
                if Ref.of(wanted).namespace not in missing and kind_of(wanted) not in unsettled:
                    change = self._plan(rendered, number)
            except ApiError as answer:
                if "failed calling webhook" not in str(answer):
                    raise
            change = change or self._untried(wanted)
            if wanted["kind"] == CRD and (
                change.verb != "unchanged" or not health.is_established(change.live)
            ):
                unsettled.update(kind for kind, _ in defined_kinds([wanted]))
            planned.append(change)
        return planned

    def _plan(self, rendered: Rendered, number: int) -> Change:
        self._wanted, self._fresh = rendered.objects[number], rendered.details[VOLATILE].get(str(number))
        return self.plan_object(rendered, self._wanted)

    def _untried(self, wanted: Object) -> Change:
        live = self.site.kube.get(Ref.of(wanted))
        return Change("configured" if live else "created", wanted, live, _UNTRIED)

    def may_claim(self, live: Object) -> bool:
        """Ours, or else part of the Helm release that has this chart's name and namespace."""
        if labels.CLUSTER in live["metadata"].get("labels", {}):
            return super().may_claim(live)
        if pods.annotation(live, RELEASE[0]):
            return all(pods.annotation(live, key) == pods.annotation(self._wanted, key) for key in RELEASE)
        # Helm leaves its mark on none of these.
        is_hook = all(pods.annotation(each, HOOK) for each in (live, self._wanted))
        return is_hook or live["kind"] in (CRD, "Namespace")

    def overwrites(self, rendered: Rendered, ours: list[Rendered]) -> list[Finding]:
        """The upgrade checks start from what slurmcd last applied, so they can't see this one."""
        for wanted in [] if ours else rendered.objects:
            ref, new = Ref.of(wanted), wanted["metadata"]["labels"].get(_CHART)
            live = self.site.kube.get(ref) if new else None
            if live and (old := live["metadata"].get("labels", {}).get(_CHART, new)) != new:
                message = f"{ref} is from {old}, and the commit that adopts it would make it {new}."
                fix = "Adopt the installed version first, and upgrade in a later commit."
                return [error("adoption-upgrades", self._origin(rendered, ref), message, fix)]
        return []

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        adjusted: Object = filled(wanted, self._fresh, live) if self._fresh else wanted
        return adjusted

    def effects(self, rendered: Rendered, planned: list[Change]) -> list[str]:
        return [f"the pods of {change.ref} restart" for change in planned if _rolls(change)]

    def apply(self, rendered: Rendered, planned: list[Change]) -> None:
        kube, done = self.site.kube, 0
        for stage in _stages(rendered, planned):
            if any(change.verb != "unchanged" for change in stage):
                self._await_health(rendered, rendered.objects[:done])
                for change in self._tried(rendered, stage, done):
                    changes.apply(kube, change, self.site.agreed)
            done += len(stage)

    def _tried(self, rendered: Rendered, stage: list[Change], first: int) -> list[Change]:
        """All of a chart passes its dry run before any of it is written."""
        for name in {each.ref.namespace for each in stage if each.fields == _UNTRIED} - {""}:
            self.site.kube.ensure_namespace(name)
        try:
            return [
                self._plan(rendered, number) if change.fields == _UNTRIED else change
                for number, change in enumerate(stage, first)
            ]
        except Refusal as refusal:
            # Discovery lags a moment behind a CRD that has just been established.
            brought = dict(defined_kinds(rendered.objects))
            for change in stage:
                if kind_of(change.wanted) in brought and self._is_coming(rendered, change.wanted):
                    raise Waiting(f"Kubernetes to serve {change.ref.kind}") from None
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
        for ref in (Ref.of(each) for each in objects if each["kind"] in health.WATCHED):
            live = self.site.kube.get(ref)
            what = health.awaited(self.site.kube, live, self._origin(rendered, ref)) if live else None
            if what:
                raise Waiting(what)

    def _origin(self, rendered: Rendered, ref: Ref) -> Origin:
        return rendered.origins.get((ref.kind, ref.name), self.site.origin)

    def running(self, component: str) -> list[Object]:
        return slurm.running(self.site, component)

    @cached_property
    def _slurm(self) -> slurm.Slurm | None:
        return next((slurm.Slurm(self.site, pod) for pod in self.running("slurmctld")), None)

    def controller(self) -> Controller | None:
        return self._slurm.controller if self._slurm else None

    def files_before_us(self) -> SlurmFiles:
        return self._slurm.files() if self._slurm else {}

    def expected(self, rendered: Rendered, active: Rendered | None) -> Rendered:
        is_whole = rendered.files and _has_own_slurm_conf(rendered)
        return rendered if is_whole or self._slurm is None else self._slurm.expected(rendered, active)

    def _running_jobs(self) -> list[Job]:
        controller = self.controller()
        return [job for job in controller.jobs() if job.nodes and not job.ended] if controller else []

    def hazards(self, rendered: Rendered, active: Rendered | None) -> list[Finding]:
        """An operator drains its workers before it replaces them. Kubernetes does not."""
        found = []
        for number, wanted in enumerate(rendered.objects):
            if _has_workers(wanted) and self.site.kube.get(Ref.of(wanted)):
                change = self._plan(rendered, number)
                if (_rolls(change) or _shrinks(change)) and (jobs := self._running_jobs()):
                    message = f"{change.ref} would stop workers without a drain, beside {name_jobs(jobs)}."
                    fix = "It goes ahead once no job runs; or accept the loss with `slurmcd approve`."
                    found.append(
                        error("workers-would-restart", self._origin(rendered, change.ref), message, fix)
                    )
        return found

    def activate(self, rendered: Rendered, *, again: bool = False) -> list[Finding]:
        self._await_health(rendered, rendered.objects)
        if rendered.details["slurm"] is None:
            return []
        self.__dict__.pop("_slurm", None)  # The pod that the guards asked may have been replaced.
        if self._slurm is None:
            raise Waiting(f"a pod in {self.site.namespace} to run a container called slurmctld")
        return self._slurm.activate(rendered, again)

    def vacate(self, doomed: list[Ref]) -> None:
        for ref in doomed:
            live = self.site.kube.get(ref) if ref.kind in (*health.WATCHED, *_HOLD_WORKERS) else None
            if live and (ref.kind in _HOLD_WORKERS or _has_workers(live)) and (jobs := self._running_jobs()):
                raise Waiting(f"{name_jobs(jobs)} to end before {ref} is deleted")


def _stages(rendered: Rendered, planned: list[Change]) -> Iterator[list[Change]]:
    rest = iter(planned)
    return (list(islice(rest, count)) for _, count in rendered.details["stages"])


def _has_own_slurm_conf(rendered: Rendered) -> bool:
    return any(
        each["kind"] == "ConfigMap" and "slurm.conf" in (each.get("data") or {}) for each in rendered.objects
    )


def _has_workers(found: Object) -> bool:
    is_workload = found["kind"] in ("DaemonSet", "Deployment", "StatefulSet")
    pod = ((found.get("spec") or {}).get("template") or {}).get("spec") if is_workload else None
    return bool(pod and container_of(pod, "slurmd"))


def _rolls(change: Change) -> bool:
    return change.ref.kind in health.WATCHED and any(
        each.startswith("spec.template") for each in change.fields
    )


def _shrinks(change: Change) -> bool:
    had = change.live["spec"].get("replicas", 0) if change.live else 0
    return bool("spec.replicas" in change.fields and (change.wanted["spec"].get("replicas") or 0) < had)


LIVE = Helm
