"""What a pass would do, for `diff`. Nothing is written."""

from dataclasses import dataclass, field

from reconciler.candidate import Candidate
from reconciler.findings import Finding
from reconciler.kube.changes import Change
from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.kube.shells import Shells
from reconciler.spec.tree import Tree
from reconciler.state.record import read_record
from reconciler.sync.admission import release_for
from reconciler.sync.guard import look_for_hazards
from reconciler.sync.prune import prune_hazards, unwanted
from reconciler.sync.run import Hold, Memory, Options, Run
from reconciler.sync.summary import object_changes, slurm_changes
from reconciler.targets.base import Site


@dataclass(frozen=True)
class Preview:
    slurm: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    holds: list[Finding] = field(default_factory=list)


def preview(clients: Clients, shells: Shells, candidate: Candidate, tree: Tree) -> Preview:
    spec, _ = candidate.accepted()
    kube = clients.get(spec.context)
    site = Site(kube=kube, shells=shells, name=spec.name, namespace=spec.namespace, origin=spec.origin)
    record = read_record(kube, spec.name, spec.namespace)
    run = Run(site=site, record=record, memory=Memory(), options=Options(), revision="-", live_revision=None)
    try:
        rendered = release_for(run, candidate, tree)[0].rendered
    except Hold as hold:
        return Preview(holds=hold.findings)
    target, active = run.target(spec.target), run.release(record.active)
    before = active.rendered if active else None
    # A dry run needs the namespace to exist.
    if kube.get(Ref("v1", "Namespace", "", spec.namespace)) is None:
        planned = [Change("created", each, None) for each in rendered.objects]
    else:
        planned = target.plan(rendered)
    live_files = before.files if before else target.files_before_us()
    slurm = list(slurm_changes(live_files, rendered.files))
    objects = list(object_changes(planned, unwanted(record.inventory, rendered)))
    effects = target.effects(rendered, planned)
    if slurm and live_files:
        effects.insert(0, "slurmctld and the workers reconfigure; running jobs carry on")
    if not (slurm or objects or effects):
        return Preview()
    holds = prune_hazards(rendered, before, spec.origin)
    holds += target.overwrites(rendered, [before] if before else [])
    holds += look_for_hazards(target, rendered, before, first_try_failed=bool(record.inventory))[0]
    return Preview(slurm, objects, [] if holds else effects, holds)
