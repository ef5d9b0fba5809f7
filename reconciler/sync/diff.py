"""What a pass would do, by the same plan and the same guards. Nothing is written."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.candidate import Candidate, candidates_at
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.findings import Finding, Refusal, Trouble, errors_in
from reconciler.guards.decide import decide
from reconciler.kube.client import Clients
from reconciler.kube.shells import Shells
from reconciler.kube.write import Write
from reconciler.spec.inputs import Inputs
from reconciler.spec.locate import locate
from reconciler.spec.tree import Tree
from reconciler.state.store import Store
from reconciler.sync.context import Context
from reconciler.sync.look import change_of, snapshot_of, with_queue
from reconciler.sync.steps.check import check
from reconciler.sync.summary import object_changes, slurm_changes
from reconciler.targets.base import Plan


@dataclass(frozen=True)
class Diff:
    """What a cluster's files would change, in lines for people."""

    name: str
    slurm: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)
    # What would restart or drain.
    effects: list[str] = field(default_factory=list)
    # Why it would be held, why it would be rejected, or why the cluster can't be compared.
    holds: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    trouble: Finding | None = None

    @property
    def is_stopped(self) -> bool:
        return bool(self.holds or self.errors or self.trouble)


def diffs_at(path: Path) -> Iterator[Diff]:
    clients, shells, tree = Clients(), Shells(), locate(path).tree
    try:
        for candidate in candidates_at(path):
            yield diff_of(clients, shells, candidate, tree)
    finally:
        shells.close()


def diff_of(clients: Clients, shells: Shells, candidate: Candidate, tree: Tree) -> Diff:
    try:
        spec, _ = candidate.accepted()
        kube = clients.get(spec.context)
        site = Site(kube=kube, shells=shells, name=spec.name, namespace=spec.namespace, origin=spec.origin)
        try:
            return _diff(site, candidate, tree)
        except Waiting as waiting:
            return Diff(spec.name, trouble=Trouble(f"It is waiting for {waiting}.").finding(spec.origin))
        except Trouble as trouble:
            return Diff(spec.name, trouble=trouble.finding(spec.origin))
    except Refusal as refusal:
        return Diff(candidate.name, errors=errors_in(refusal.findings))


def _diff(site: Site, candidate: Candidate, tree: Tree) -> Diff:
    store = Store(site.kube, site.name, site.namespace)
    context = Context(site=site, store=store, record=store.read(), revision="-")
    attempt, _ = check(context, candidate, Inputs(tree))
    rendered = attempt.rendered
    # A dry run needs the namespace to exist.
    created = Plan([Write("created", each, None) for each in rendered.objects])
    attempt.plan = plan = attempt.target.plan(rendered) if store.has_namespace else created
    change = change_of(attempt)
    live_files = change.known_before.rendered.files if change.known_before else {}
    slurm = list(slurm_changes(live_files, rendered.files))
    objects = list(object_changes(plan.writes, context.record.unwanted_by(rendered)))
    reloads = ["slurmctld and the workers reconfigure; running jobs carry on"] if slurm and live_files else []
    if not (slurm or objects or plan.effects or change.reconfigures):
        return Diff(site.name)
    observed = attempt.target_of(change.known_before)
    holds = decide(change, with_queue(snapshot_of(attempt, change, observed), observed))
    effects = [] if holds else [*reloads, *plan.effects]
    return Diff(site.name, slurm, objects, effects, [each.finding for each in holds])
