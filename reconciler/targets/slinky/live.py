"""The slinky target on a live cluster. The operator makes the pods, and this keeps it from losing jobs."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from reconciler.cluster.controller import Reconfigure
from reconciler.cluster.stops import Waiting
from reconciler.components.login.lockout import lock_out
from reconciler.findings import Finding, Refusal, error
from reconciler.guards.change import Change
from reconciler.guards.snapshot import Snapshot
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered, WorkerSet
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree
from reconciler.targets import topology
from reconciler.targets.base import Plan
from reconciler.targets.operated import discovery
from reconciler.targets.operated.discovery import Projection
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.operated.target import Operated
from reconciler.targets.slinky import accounts, adoption, prerequisites, resources, service_pods, settling
from reconciler.targets.slinky.applying import apply_in_stages
from reconciler.targets.slinky.declared import with_topology_file
from reconciler.targets.slinky.generated import is_up_to_date
from reconciler.targets.slinky.objects import RELEASE, controller_in, names_of, of_kind, without_empty_maps
from reconciler.targets.slinky.observing import observe
from reconciler.targets.slinky.others import unwanted_sets, with_other_sets
from reconciler.targets.slinky.outage import await_operator, excused
from reconciler.targets.slinky.people import install_people
from reconciler.targets.slinky.render import render
from reconciler.targets.slinky.webhook import for_dry_run, past_webhook
from reconciler.topology import stored as stored_topology


class Slinky(Operated):
    # What is being planned, once that is known.
    _rendered: Rendered | None = None

    @property
    def _name(self) -> str:
        known = self._rendered or self.stored()
        found = of_kind(known, "Controller") if known else []
        return str(found[-1]["metadata"]["name"]) if found else self.site.name

    def resource(self) -> Object | None:
        return self.site.kube.get(Ref(API, "Controller", self.site.namespace, self._name))

    def resolve(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        site, name = self.site, controller_in(rendered)["metadata"]["name"]
        prerequisites.require_release(site, spec)
        if self.stored() and name != self._name and self.resource():
            message = f"The Controller would be {name}, which is a second cluster beside {self._name}."
            fix = "Keep `release` and the names as they were. To start afresh, use another folder."
            raise Refusal(
                error("controller-renamed", spec.settings.get("release").origin or site.origin, message, fix)
            )
        if spec.release:
            found = adoption.helm_findings(
                site, spec, name, site.kube.list(API, "Controller", site.namespace)
            )
            unresized = prerequisites.unresized_volume(site, spec, name)
            rendered = replace(rendered, findings=[*rendered.findings, *found, *unresized])
        elif borrowed := prerequisites.borrowed_files(site, spec):
            rendered = render(spec, borrowed)
        rendered = replace(rendered, findings=[*rendered.findings, *prerequisites.namesakes(site, name)])
        self._rendered = rendered
        return with_other_sets(rendered, self._other_sets(rendered))

    def _other_sets(self, rendered: Rendered) -> list[Object]:
        return [each for each in unwanted_sets(self.site, rendered) if not self.owns(each)]

    def refresh(self, rendered: Rendered) -> Rendered | None:
        self._rendered = rendered
        fresh, own = with_other_sets(rendered, self._other_sets(rendered)), names_of(rendered, "ConfigMap")
        files = dict(fresh.files)
        for ref in controller_in(rendered)["spec"].get("configFileRefs", []):
            if ref["name"] not in own:
                files |= prerequisites.files_in(self.site, ref["name"], self.site.origin)
        is_same = all(
            name in rendered.files and rendered.files[name].text == files[name].text for name in files
        )
        return None if is_same else replace(rendered, files=files)

    def with_files(self, rendered: Rendered) -> Rendered:
        return with_topology_file(rendered)

    def plan(self, rendered: Rendered) -> Plan:
        self._rendered = rendered
        writes = super().plan(rendered).writes
        is_first = any(each.ref.kind == "Controller" and each.live is None for each in writes)
        for write in (each for each in writes if each.is_needed and resources.is_resource(each.wanted)):
            prerequisites.require_secrets(self.site, rendered, write.wanted, is_first=is_first)
        restarts = any(write.ref.kind == "Controller" for write, _ in resources.restarts(writes))
        effects = [effect for _, effect in resources.effects(rendered.objects, writes)]
        replaced = [effect for _, effect in resources.replacements(writes)]
        return Plan(writes, effects, restarts or any(map(resources.changes_slurm_conf, writes)), replaced)

    def plan_object(self, rendered: Rendered, wanted: Object) -> Write:
        site, plan = self.site, super().plan_object
        if not resources.is_resource(wanted, "Controller"):
            return plan(rendered, prerequisites.in_its_scope(site, wanted))
        tried = for_dry_run(site, rendered, wanted)
        write = past_webhook(site, rendered, lambda: plan(rendered, tried))
        if tried is wanted:
            return write
        whole = self.adjust(wanted, write.live)
        if write.live is None:
            return replace(write, wanted=whole)
        return Write("configured", whole, write.live, tuple(sorted({*write.fields, "spec.configFileRefs"})))

    def owns(self, live: Object) -> bool:
        return super().owns(live) or (live["kind"] != "NodeSet" and adoption.was_adopted(live))

    def may_claim(self, live: Object) -> bool:
        release = self._rendered.details.get(RELEASE) if self._rendered else None
        return super().owns(live) or bool(
            release and adoption.is_of_release(live, release, self.site.namespace)
        )

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        wanted = adoption.with_marks(wanted, live)
        if resources.is_resource(wanted):
            wanted = prerequisites.with_namespaces(wanted, live, lambda: self._refs_have_namespaces)
            wanted = without_empty_maps(wanted, live) if live else wanted
        return (
            resources.kept_from_operator(wanted, live) if resources.is_resource(wanted, "NodeSet") else wanted
        )

    @cached_property
    def _refs_have_namespaces(self) -> bool:
        return prerequisites.refs_have_namespaces(self.site)

    def as_found(self) -> Rendered | None:
        site, resource, workload = self.site, self.resource(), self.workload()
        if resource is None or workload is None:
            return None
        pod = workload["spec"]["template"]["spec"]
        files = discovery.projection_of(site.kube, site.namespace, pod).files
        others = self._other_sets(self._rendered) if self._rendered else []
        found = discovery.node_sets_of(site.kube, resource)
        names = [resources.slurm_name(each) for each in found if each not in others]
        is_the_charts = self._rendered and RELEASE in self._rendered.details
        return Rendered(
            objects=[],
            files={name: SlurmFile(text) for name, text in files.items()},
            controller_image=discovery.container_of(pod, "slurmctld")["image"],
            workers=[
                WorkerSet(
                    name=name if is_the_charts else name.removeprefix(f"{site.name}-"), image="", conf=""
                )
                for name in names
            ],
        )

    def observe(self, change: Change, snapshot: Snapshot) -> Snapshot:
        return observe(self, change, snapshot)

    def lock_out(self, running: Rendered, users: Mapping[str, int]) -> list[Finding]:
        return lock_out(self.site, users, self.running("login")) if "users" in running.details else []

    def apply(self, rendered: Rendered, plan: Plan) -> None:
        if any(each.is_needed for each in plan.writes):
            await_operator(self.site)
        apply_in_stages(self, rendered, plan.writes)

    def is_rendered(self, resource: Object, projection: Projection) -> bool:
        """The operator does not watch the ConfigMaps that a Controller names, and does watch its own."""
        if not (
            is_current := is_up_to_date(
                resource, discovery.node_sets_of(self.site.kube, resource), projection
            )
        ):
            self.nudge(projection)
        return is_current

    def start(self, rendered: Rendered) -> bool:
        with excused(self.site):
            if not super().start(rendered):
                return False
        slurm = self.controller() if stored_topology.plan_in(rendered.details) else None
        return not (slurm and topology.lacks_nodes(slurm, rendered, slurm.nodes()))

    def let_restart(self, pod: Object, workload: Object) -> None:
        service_pods.replace_if_stuck(self.site, pod, workload)

    def activate(self, rendered: Rendered, reconfigure: Reconfigure | None) -> list[Finding]:
        warnings = super().activate(rendered, reconfigure)
        if any("users" in each.details for each in (rendered, self.stored() or rendered)):
            self._install_people(rendered)
        return warnings + accounts.follow(self, rendered)

    def settle(self, rendered: Rendered, good: Rendered | None, may_shrink: bool) -> list[Finding]:
        # What is wrong with a release as it is taken over is not the commit's doing.
        is_adopted = good is None and adoption.was_adopted(self.resource() or {"metadata": {}})
        with excused(self.site):
            warnings = settling.settle(self, rendered, rendered if is_adopted else good, may_shrink)
        if good is None or good.objects != rendered.objects:
            # An old pod that still runs is no proof while there is nobody to replace it.
            await_operator(self.site)
        return warnings + (self._install_people(rendered) if "users" in rendered.details else [])

    def _install_people(self, rendered: Rendered) -> list[Finding]:
        return install_people(self.site, rendered.files, [*self.running("slurmd"), *self.running("login")])

    def drain(self, doomed: list[Ref]) -> None:
        settling.drain(self, doomed)

    def pruned(self, gone: list[Ref]) -> None:
        if settling.names_in(gone, "NodeSet") and not settling.names_in(gone, "Controller"):
            raise Waiting("the operator to take the node set out of slurm.conf")


LIVE = Slinky
