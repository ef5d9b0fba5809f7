"""The steps from plan to prune, for a new revision and for one that is being restored alike."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from reconciler import targets
from reconciler.findings import Finding, Origin, Refusal, Trouble
from reconciler.kube.changes import Change
from reconciler.kube.client import ApiError
from reconciler.kube.ref import Ref
from reconciler.state.release import Release, discard_all_but, pack
from reconciler.state.status import State
from reconciler.sync import scratch
from reconciler.sync.guard import closed_by_hand, guard, lift_fence, look_for_hazards
from reconciler.sync.prune import prune, prune_hazards, unwanted
from reconciler.sync.report import report
from reconciler.sync.run import Hold, Run
from reconciler.sync.summary import object_changes, object_drift, slurm_changes
from reconciler.sync.verify import mismatches
from reconciler.targets.base import Failure, Target, Waiting, drift, is_refusal, refused_object


def converge(run: Run, release: Release, *, restoring: bool = False) -> list[Finding]:
    """Returns warnings once the release is live. `Refusal` and `Hold` mean that nothing was written."""
    record = run.record
    site = replace(
        run.site,
        leaves_drift=record.rests_on(release.digest) and not run.options.repair_drift,
        closed_by_hand=partial(closed_by_hand, run, release.rendered),
    )
    target = targets.live(release.target, site)
    if restoring and (fresh := target.refreshed(release.rendered)):
        release = replace(release, rendered=fresh, shown=None, partitions={})
    rendered = release.rendered
    is_change = release.digest != record.active or record.pending is not None
    warnings: list[Finding] = []
    if not record.stored:
        # Without it there can be no dry run.
        run.site.kube.ensure_namespace(record.namespace)
    with run.step("plan"):
        try:
            planned = target.plan(rendered)
        except Refusal as refusal:
            # A part of it has been written, such as a CRD without which there could be no dry run.
            if record.pending == release.digest and not restoring:
                raise Failure(*refusal.findings) from None
            raise
        # An approval covers what was there when the commit went in, and no later edit.
        if restoring or not (is_change and run.approved):
            ours = [each.rendered for key in (record.active, record.pending) if (each := run.release(key))]
            if found := target.overwrites(rendered, ours):
                raise Hold(*found)
    if is_change:
        release = _admit(run, target, release, planned, restoring)
    if is_change or run.options.repair_drift or release.digest != record.good:
        if not is_change and release.digest == record.good:
            _note_repairs(run, object_drift(planned))
        with run.step("apply"):
            _apply(run, target, release, planned)
    else:
        warnings += [drift(site.origin, f"{line}.") for line in object_drift(planned)]
    with run.step("activate"):
        warnings += target.activate(rendered)
        lift_fence(run, target, rendered)
    with run.step("verify"):
        warnings += _verify(run, target, release, is_change)
    record.active, record.pending = release.digest, None
    with run.step("settle"):
        good = run.release(record.good)
        warnings += target.settle(rendered, good.rendered if good else None)
        prune(run, target, rendered)
    record.good = release.digest
    return warnings


def tidy(run: Run) -> None:
    """What can wait until the outcome has been reported."""
    kept = {run.record.pending, run.record.active, run.record.good}
    if run.record.good and run.memory.releases.keys() - kept:
        discard_all_but(run.site, kept)
        run.memory.releases = {key: each for key, each in run.memory.releases.items() if key in kept}
        if active := run.release(run.record.active):
            scratch.discard_all_but(run.site, active.rendered)


def _admit(run: Run, target: Target, release: Release, planned: list[Change], restoring: bool) -> Release:
    """Preflight, guard, and record the intent. Preflight is first, since no approval would get past it."""
    record, rendered = run.record, release.rendered
    active = run.release(record.active)
    before = active.rendered if active else None
    if not restoring:
        with run.step("preflight"):
            release = scratch.rehearsed(run, target, release)
    packed = pack(run.site, release)
    with run.step("guard"):
        # An approval is for the commit, and not for going back from it.
        if restoring or not run.approved:
            if not restoring and (found := prune_hazards(rendered, before, run.site.origin)):
                raise Hold(*found, *look_for_hazards(target, rendered, before)[0])
            guard(run, target, release, before)
    if record.pending != release.digest:
        if not (record.good or record.pending) and (as_found := target.as_found()):
            before = as_found
            _keep_as_good(run, replace(release, revision="", rendered=as_found, shown=None, partitions={}))
        run.site.kube.apply(packed)
        run.memory.releases[release.digest] = release
        record.pending = release.digest
        if not restoring:
            run.memory.changes = (
                *(slurm_changes(before.files, rendered.files) if before else ()),
                *object_changes(planned, unwanted(record.inventory, rendered)),
                *target.effects(rendered, planned),
            )
        record.inventory = [*unwanted(record.inventory, rendered), *map(Ref.of, rendered.objects)]
        if restoring:
            run.save()
        else:
            report(run, State.APPLYING)
    return release


def _keep_as_good(run: Run, release: Release) -> None:
    run.site.kube.apply(pack(run.site, release))
    run.memory.releases[release.digest] = release
    run.record.good = release.digest


def _apply(run: Run, target: Target, release: Release, planned: list[Change]) -> None:
    try:
        target.apply(release.rendered, planned)
    except ApiError as answer:
        if not is_refusal(answer):
            raise
        # The dry run passed, so one of the objects met a rule that only a real write meets.
        ref = next((each.ref for each in planned if each.ref.name in str(answer)), planned[0].ref)
        raise Failure(refused_object(ref, run.site.origin, answer)) from None


def _note_repairs(run: Run, lines: Iterable[str]) -> None:
    noted = (*run.memory.changes, *(f"repaired: {line}" for line in lines))
    run.memory.changes = tuple(dict.fromkeys(noted))


def _verify(run: Run, target: Target, release: Release, is_change: bool) -> list[Finding]:
    if not release.shown:
        return []
    controller = target.controller()
    if controller is None:
        raise Waiting("slurmctld to start")
    wrong = mismatches(controller, release, run.site.origin)
    if wrong and not is_change:
        # Someone has used scontrol. A reconfigure undoes that, and must be as safe as any other.
        if not run.options.repair_drift or look_for_hazards(target, release.rendered, release.rendered)[0]:
            return [drift(Origin(each.file, each.line), each.message) for each in wrong]
        target.activate(release.rendered, again=True)
        if still := mismatches(controller, release, run.site.origin):
            raise Trouble(still[0].message, still[0].fix)
        _note_repairs(run, (each.message for each in wrong))
    elif wrong:
        raise Failure(*wrong)
    return []
