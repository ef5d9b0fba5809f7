"""The managed target on a live cluster, where all is the operator's but one section of one field."""

from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.kube import pods
from reconciler.kube.changes import Change
from reconciler.kube.client import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm import conf
from reconciler.slurm.errors import redact
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Waiting, is_refusal, refused_object
from reconciler.targets.managed.section import lines_missing_from, meaning, says_the_same
from reconciler.targets.managed.whole import whole_files
from reconciler.targets.managed.writing import sections_of, write_section
from reconciler.targets.operated import discovery
from reconciler.targets.operated.target import CONFIG_HASH, Operated

_MOST_NAMED = 8


class Managed(Operated):
    # The Controller's name, which the first call that is given a rendering learns.
    _name: str | None = None
    # Only a stored release is ever refreshed by the pass, and going back to one may need a restart.
    _is_restoring = False

    def resource(self, at: Origin | None = None) -> Object:
        site = self.site
        return discovery.find_controller(site.kube, site.namespace, self._name, at or site.origin)

    def _resource_for(self, rendered: Rendered) -> Object:
        self._name = rendered.details["controller"]
        return self.resource()

    def complete(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        self._name = rendered.details["controller"]
        resource = self.resource(spec.settings.get("controller").origin)
        user = SlurmFile(rendered.details["section"], rendered.files["slurm.conf"].origins)
        return self._around(resource, user)

    def _around(self, resource: Object, user: SlurmFile) -> Rendered:
        """The cluster as it is now, but with this user section."""
        site, kept = self.site, sections_of(resource, self.site.origin).kept
        if resource["spec"].get("external"):
            message = (
                f"{Ref.of(resource)} stands for a slurmctld outside Kubernetes, which reads no extraConf."
            )
            raise Refusal(error("controller-external", site.origin, message, "Name another Controller."))
        workload = discovery.workload_of(site.kube, resource)
        pod = workload["spec"]["template"]["spec"] if workload else {}
        live = discovery.projection_of(site.kube, site.namespace, pod).files
        if "slurm.conf" not in live:
            raise Waiting(f"the operator to start {Ref.of(resource)}")
        files, findings = whole_files(live, user, kept)
        return Rendered(
            objects=[],
            files=files,
            controller_image=discovery.container_of(pod, "slurmctld")["image"],
            controller_pod=pod,
            workers=[
                _worker_set(each)
                for each in discovery.node_sets_of(site.kube, resource)
                if "image" in each["spec"].get("slurmd", {})
            ],
            details={"controller": resource["metadata"]["name"], "section": user.text},
            findings=findings,
        )

    def as_found(self) -> Rendered:
        resource = self.resource()
        return self._around(resource, SlurmFile(sections_of(resource, self.site.origin).user))

    def files_before_us(self) -> SlurmFiles:
        return self.as_found().files

    def refreshed(self, rendered: Rendered) -> Rendered | None:
        self._is_restoring = True
        return self._changed_around(rendered)

    def _changed_around(self, rendered: Rendered) -> Rendered | None:
        now = self._around(self._resource_for(rendered), SlurmFile(rendered.details["section"]))
        return None if _content(now.files) == _content(rendered.files) else now

    def overwrites(self, rendered: Rendered, ours: list[Rendered]) -> list[Finding]:
        resource = self._resource_for(rendered)
        user = sections_of(resource, self.site.origin).user
        known = [each.details["section"] for each in (rendered, *ours) if "section" in each.details]
        lines = [" ".join(line.text.split()) for line in lines_missing_from(known, user)]
        if not lines:
            return []
        named = "; ".join(redact(line, {})[:200] for line in lines[:_MOST_NAMED])
        more = f"; and {len(lines) - _MOST_NAMED} more" if len(lines) > _MOST_NAMED else ""
        message = f"{Ref.of(resource)} has hand-written lines that Git lacks: {named}{more}."
        fix = "Bring them into Git with `slurmcd import`, or take them out of the Controller."
        return [error("hand-written-lines", self.site.origin, message, fix)]

    def plan(self, rendered: Rendered) -> list[Change]:
        site, wanted = self.site, rendered.details["section"]
        resource = self._resource_for(rendered)
        if says_the_same(sections_of(resource, site.origin).user, wanted):
            return [Change("unchanged", resource, resource)]
        try:
            write_section(site.kube, resource, wanted, site.origin, dry_run=True)
        except ApiError as answer:
            if not is_refusal(answer):
                raise
            raise Refusal(refused_object(Ref.of(resource), site.origin, answer)) from None
        return [Change("configured", resource, resource, ("spec.extraConf",))]

    def hazards(self, rendered: Rendered, active: Rendered | None) -> list[Finding]:
        resource, workload = self._resource_for(rendered), self.workload()
        if self._is_restoring or not (
            workload and pods.annotation(workload["spec"]["template"], CONFIG_HASH)
        ):
            return []
        if says_the_same(sections_of(resource, self.site.origin).user, rendered.details["section"]):
            return []
        message = f"The operator restarts {Ref.of(resource)} at each change of extraConf."
        fix = "Set its spec.inplaceReconfigure, or accept the restart with `slurmcd approve`."
        return [error("controller-would-restart", self.site.origin, message, fix)]

    def apply(self, rendered: Rendered, planned: list[Change]) -> None:
        for change in planned:
            if change.verb != "unchanged":
                write_section(self.site.kube, change.wanted, rendered.details["section"], self.site.origin)

    def activate(self, rendered: Rendered, *, again: bool = False) -> list[Finding]:
        self._name = rendered.details["controller"]
        warnings = super().activate(rendered, again=again)
        # Verification would otherwise blame the commit for what the operator has just changed.
        if self._changed_around(rendered):
            raise Waiting("a look at what the operator has just changed")
        return warnings


def _content(files: SlurmFiles) -> dict[str, object]:
    """Without comments, in which Topograph keeps the time."""
    return {
        name: [*map(meaning, conf.parse(file))] if name.endswith(".conf") else file.text
        for name, file in files.items()
    }


def _worker_set(node_set: Object) -> WorkerSet:
    spec = node_set["spec"]
    pod = spec.get("template", {}).get("spec", {})
    name = pod.get("hostname", "").strip("-") or node_set["metadata"]["name"]
    return WorkerSet(
        name=name,
        image=spec["slurmd"]["image"],
        conf=f"Features={name} {spec.get('extraConf', '')}".strip(),
        pod={"containers": [{**spec["slurmd"], "name": "slurmd"}], "volumes": pod.get("volumes", [])},
    )


LIVE = Managed
