"""The managed target on a live cluster, where all is the operator's but one section of one field."""

from dataclasses import replace

from reconciler.cluster.controller import Reconfigure
from reconciler.cluster.stops import Waiting, refused_object
from reconciler.findings import Finding, Origin, Refusal, error
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm.comments import meanings
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.sections import says_the_same
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets.base import Plan
from reconciler.targets.managed.whole import whole_files
from reconciler.targets.managed.writing import sections_of, write_section
from reconciler.targets.operated import discovery
from reconciler.targets.operated.slinky_api import as_decoded
from reconciler.targets.operated.target import CONFIG_HASH, Operated


class Managed(Operated):
    # The Controller's name, which the first call that is given a rendering learns.
    _name: str | None = None

    def resource(self, at: Origin | None = None) -> Object:
        site, stored = self.site, None if self._name else self.stored()
        name = stored.details.get("controller") if stored and not at else self._name
        return discovery.find_controller(site.kube, site.namespace, name, at or site.origin)

    def _resource_for(self, rendered: Rendered) -> Object:
        self._name = rendered.details["controller"]
        return self.resource()

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        self._name = rendered.details["controller"]
        resource = self.resource(spec.settings.get("controller").origin or self.site.origin)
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

    def can_go_back_to(self, as_found: Rendered) -> bool:
        return True

    def refresh(self, rendered: Rendered) -> Rendered | None:
        now = self._around(self._resource_for(rendered), SlurmFile(rendered.details["section"]))
        # Topograph keeps the time in a comment.
        is_current = meanings(now.files) == meanings(rendered.files)
        return None if is_current else replace(now, details={**rendered.details, **now.details})

    def plan(self, rendered: Rendered) -> Plan:
        site, wanted = self.site, rendered.details["section"]
        resource = self._resource_for(rendered)
        if says_the_same(sections_of(resource, site.origin).user, wanted):
            return Plan([Write("unchanged", resource, resource)])
        try:
            write_section(site.kube, resource, wanted, site.origin, dry_run=True)
        except ApiError as answer:
            if not answer.is_refusal:
                raise
            raise Refusal(refused_object(Ref.of(resource), site.origin, answer)) from None
        return Plan(
            [Write("configured", resource, resource, ("spec.extraConf",), only="extraConf")],
            reconfigures=True,
        )

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        """The section is the one that the plan saw, which is the only one that `apply` will replace."""
        for write in (each for each in change.writes if each.is_needed):
            workload = discovery.workload_of(self.site.kube, write.wanted)
            restarts = bool(workload and pods.annotation(workload["spec"]["template"], CONFIG_HASH))
            section = sections_of(write.wanted, self.site.origin).user
            return replace(snapshot, shared_section=section, restarts_controller=restarts)
        return snapshot

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        for write in plan.writes:
            if write.is_needed:
                write_section(self.site.kube, write.wanted, rendered.details["section"], self.site.origin)

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        warnings = super().activate(rendered, reconfigure)
        # Verification would otherwise blame the commit for what the operator has just changed.
        if self.refresh(rendered):
            raise Waiting("a look at what the operator has just changed")
        return warnings


def _worker_set(node_set: Object) -> WorkerSet:
    spec = as_decoded(node_set["spec"])
    pod = spec.get("template", {}).get("spec", {})
    name = pod.get("hostname", "").strip("-") or node_set["metadata"]["name"]
    return WorkerSet(
        name=name,
        image=spec["slurmd"]["image"],
        conf=f"Features={name} {spec.get('extraConf', '')}".strip(),
        pod={
            "containers": [{**spec["slurmd"], "name": "slurmd"}],
            "volumes": pod.get("volumes", []),
            **{key: pod[key] for key in ("imagePullSecrets", "serviceAccountName") if key in pod},
        },
    )


LIVE = Managed
