"""What a pass would do, by the same steps. Nothing is written, but for a scratch pod if there is none."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from reconciler.candidate import Candidate, candidates_at
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.components.features import FEATURES
from reconciler.findings import Finding, Origin, Refusal, Trouble, counted, errors_in, warning
from reconciler.git.history import descends_from
from reconciler.git.process import GitRunner
from reconciler.guards.decide import cautions, decide
from reconciler.judge.edits import Setup, edits_between
from reconciler.kube.client import Clients, Kube
from reconciler.kube.shells import Shells
from reconciler.kube.write import Write
from reconciler.plan.cluster import diff_between
from reconciler.plan.events import added
from reconciler.plan.model import Diff as Diff
from reconciler.plan.model import Event, Turn
from reconciler.plan.rollout import turn_of
from reconciler.preflight.pod import scratch_for
from reconciler.spec.inputs import Inputs
from reconciler.spec.locate import Located, locate
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.tree import Tree
from reconciler.state.queries import read_clusters
from reconciler.state.store import Store
from reconciler.sync.context import Attempt, Context
from reconciler.sync.look import change_of, snapshot_of, with_queue
from reconciler.sync.scratch_pods import running_scratch_pod
from reconciler.sync.steps.check import check
from reconciler.sync.steps.judge import judge
from reconciler.sync.steps.preflight import boot_in_scratch_pod
from reconciler.targets.base import Plan

_POD_SECONDS = 120


def diffs_at(path: Path, *, preflight: bool = True) -> Iterator[Diff]:
    return (diff for diff, _ in diffs_and_turns_at(path, preflight=preflight))


def diffs_and_turns_at(path: Path, *, preflight: bool = True) -> Iterator[tuple[Diff, Turn | None]]:
    """A cluster has a turn in the rollout if it would change, and is not going."""
    clients, shells, place, candidates = Clients(), Shells(), locate(path), []
    try:
        for candidate in candidates_at(path):
            candidates.append(candidate)
            diff = diff_of(clients, shells, candidate, place.tree, preflight=preflight)
            yield diff, None if diff.is_empty else turn_of(diff, candidate.spec)
        for context in dict.fromkeys(each.spec.context for each in candidates if each.spec):
            # Each of that context's clusters has said already that it can't be compared.
            with suppress(Trouble):
                for diff in _removals(clients.get(context), shells, place, candidates):
                    yield diff, None
    finally:
        shells.close()


def _removals(kube: Kube, shells: Shells, place: Located, candidates: list[Candidate]) -> Iterator[Diff]:
    """The clusters that an earlier commit of this checkout has made, and that it has deleted or moved."""
    namespaces = {each.name: each.spec and each.spec.namespace for each in candidates}
    for known in read_clusters(kube):
        record, name, namespace = known.record, known.status.name, known.status.namespace
        if name in namespaces:
            why = "Its namespace has changed" * (namespaces[name] not in (None, namespace))
        else:
            is_below = place.searched is not None and PurePosixPath(record.folder).is_relative_to(
                place.searched
            )
            why = f"{record.folder}/{CLUSTER_FILE} is gone" * is_below
        if not (why and record.status and _is_past(place, record.status.desired_revision)):
            continue
        origin = Origin(f"{record.folder}/{CLUSTER_FILE}")
        site = Site(kube=kube, shells=shells, name=name, namespace=namespace, origin=origin)
        context = Context(site=site, store=Store(kube, name, namespace), record=record, revision="-")
        event: Event = "moved" if name in namespaces else "deleted"
        yield replace(_removal(context, why), event=event, alert=f"{event.upper()}: {why}")


def _is_past(place: Located, revision: str) -> bool:
    return descends_from(GitRunner(60), place.tree.root / ".git", "HEAD", revision)


def _removal(context: Context, why: str) -> Diff:
    name = context.site.name
    if not context.record.inventory:
        return Diff(name, effects=[f"{why}, so slurmcd lets go of it; it runs on as it is"])
    attempt = Attempt.at_removal(context, why)
    change = change_of(attempt)
    snapshot = with_queue(snapshot_of(attempt, change, attempt.target), change, attempt.target)
    return Diff(name, holds=[each.finding for each in decide(change, snapshot)])


def diff_of(
    clients: Clients, shells: Shells, candidate: Candidate, tree: Tree, *, preflight: bool = True
) -> Diff:
    try:
        # `check` refuses the rest, once it knows which features are dormant.
        spec = candidate.spec if candidate.spec and _may_be_dormant(candidate) else candidate.accepted()[0]
        kube = clients.get(spec.context)
        site = Site(kube=kube, shells=shells, name=spec.name, namespace=spec.namespace, origin=spec.origin)
        try:
            return _diff(site, candidate, tree, preflight)
        except Waiting as waiting:
            return Diff(spec.name, trouble=Trouble(f"It is waiting for {waiting}.").finding(spec.origin))
        except Trouble as trouble:
            return Diff(spec.name, trouble=trouble.finding(spec.origin))
    except Refusal as refusal:
        return Diff(candidate.name, errors=errors_in(refusal.findings))


def _may_be_dormant(candidate: Candidate) -> bool:
    spec = candidate.spec
    return bool(spec and any(each.asked_by(spec) is not None for each in FEATURES))


def _diff(site: Site, candidate: Candidate, tree: Tree, preflight: bool) -> Diff:
    store = Store(site.kube, site.name, site.namespace)
    context = Context(site=site, store=store, record=store.read(), revision="-")
    attempt, _ = check(context, candidate, Inputs(tree))
    rendered = attempt.rendered
    # A dry run needs the namespace to exist.
    created = Plan([Write("created", each, None) for each in rendered.objects])
    attempt.plan = plan = attempt.target.plan(rendered) if store.has_namespace else created
    change = change_of(attempt)
    before, doomed = change.known_before, context.record.unwanted_by(rendered)
    running = before.rendered if before else None
    diff = diff_between(site.name, running, rendered, plan.writes, doomed, plan.effects, plan.restarts)
    if not (diff.slurm or diff.users or diff.secrets or diff.objects or plan.effects or change.reconfigures):
        return Diff(site.name)
    if not rendered.objects:
        diff = replace(diff, nodes=[])  # They are the operator's.
    if change.before is None and not context.record.inventory:
        diff = added(diff)
    edits = edits_between(Setup.of(before.rendered), Setup.of(rendered)) if before and preflight else []
    notes = _rehearse(attempt) if edits else []
    observed = attempt.target_of(change.known_before)
    snapshot = with_queue(snapshot_of(attempt, change, observed), change, observed)
    holds, notes = decide(change, snapshot), [*notes, *cautions(change, snapshot)]
    if gate := context.record.status.gate if context.record.status else None:
        waiting = counted(len(gate.waiting), "earlier commit")
        message = f"These changes include those of {waiting}, waiting for {gate.reason}."
        fix = "Those keep waiting if you push. `slurmcd diff --base` shows just your own change."
        notes.append(warning("commits-waiting", site.origin, message, fix))
    held, errors = ([each.finding for each in holds if each.rejects == rejects] for rejects in (False, True))
    if holds:
        diff = replace(diff, effects=[], restarts=[])
    sifted = candidate.silence.sift([*notes, *candidate.silence.mistakes])
    return replace(diff, holds=held, errors=errors, notes=sifted.shown, silenced=len(sifted.silenced))


def _rehearse(attempt: Attempt) -> list[Finding]:
    """Preflight, replay and trial. Returns their warnings."""
    site, rendered = attempt.context.site, attempt.rendered

    def is_running() -> bool | None:
        # A Site reads the pod's Events only once.
        with suppress(Waiting):
            return bool(running_scratch_pod(replace(site), scratch_for(site.name, site.namespace, rendered)))
        return None

    try:
        if attempt.target.controller() is None:
            raise Trouble("slurmctld is not running.")
        if rendered.controller_image:
            site.poll(is_running, _POD_SECONDS, "the scratch pod")
            attempt.release = boot_in_scratch_pod(site, attempt.target, attempt.release)
        judge(attempt)
    except (Trouble, Waiting) as why:
        cause = f"It is waiting for {why}." if isinstance(why, Waiting) else str(why)
        fix = "Nothing. The daemon runs both tests before it applies the commit."
        message = f"This has had no replay and no trial, so its effect on jobs is untested. {cause}"
        return [warning("not-replayed", site.origin, message, fix)]
    return attempt.release.warnings
