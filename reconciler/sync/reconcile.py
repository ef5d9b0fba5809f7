"""One pass for one cluster: try the commit, and keep something good running whatever comes of it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from reconciler.candidate import Candidate
from reconciler.cluster.stops import Failure, Outage, Waiting
from reconciler.findings import Finding, Refusal, Trouble, errors_in, warning
from reconciler.guards.hold import Held
from reconciler.judge.blame import at_the_only_edit
from reconciler.spec.inputs import Inputs
from reconciler.state.record import Failed
from reconciler.state.release import Release
from reconciler.state.requests import is_suspended, way_to_resume
from reconciler.state.status import State
from reconciler.sync import outcome, pipeline
from reconciler.sync.context import Attempt, Context
from reconciler.sync.deadlines import within_deadline
from reconciler.sync.directory import with_directory
from reconciler.sync.gated import arrived, at_the_gate, at_the_window, until_the_window
from reconciler.sync.health import with_health
from reconciler.sync.outcome import Outcome
from reconciler.sync.report import report
from reconciler.sync.soak import with_soak
from reconciler.sync.steps.check import check
from reconciler.sync.tidy import tidy
from reconciler.sync.topology import followed
from reconciler.sync.watching import keep_watching

log = logging.getLogger(__name__)
# The files that the gate lets a pass take: how to load them, and the tree that they are read from.
Admitted = tuple[Callable[[], Candidate], Inputs]


def reconcile(context: Context, admit: Callable[[], Admitted | None]) -> Outcome:
    start, was_steady = time.monotonic(), context.live_revision == context.revision
    deferred = {*context.record.rollout.deferred}
    result = _pass(context, lambda: _take_commit(context, admit))
    if context.record.rollout.deferred.keys() - deferred:
        result = replace(result, again_in=0, settled=False)
    if (watch := context.record.watch) and not is_suspended(context.store.requests):
        # A pass that has made a change is no measure of one that only looks.
        taken = time.monotonic() - start if was_steady else 0
        result = result.within(keep_watching(context, watch, taken))
    result = with_soak(context, with_health(context, with_directory(context, result)))
    if context.topology_behind:
        return replace(result.within(1), settled=False)
    return result.within(until_the_window(result.status))


def remove(context: Context, why: str) -> Outcome:
    return _pass(context, lambda: _remove(context, why))


def _pass(context: Context, work: Callable[[], Outcome]) -> Outcome:
    """Turns each way in which `work` can stop into a state."""
    if not context.memory.changes:
        context.memory.steps = {}
    try:
        if is_suspended(context.store.requests):
            context.record.progress = {}
            return Outcome(
                report(
                    context, State.SUSPENDED, message=way_to_resume(context.site.name, context.store.requests)
                )
            )
        context.store.take_requests(context.record)
        try:
            return work()
        except Refusal as refusal:
            return _keep_running(context, State.REJECTED, refusal.findings)
        except Held as held:
            state = State.REJECTED if any(each.rejects for each in held.holds) else State.HELD
            return _keep_running(context, state, held.findings, held)
        except Waiting:
            return outcome.waiting(context, State.APPLYING)
        except (Failure, Outage) as stop:
            return outcome.degraded(context, _findings_of(context, stop))
    except Exception as cause:
        if not isinstance(cause, Trouble):
            log.exception("The pass for %s failed unexpectedly.", context.site.name)
        found = outcome.finding_for(cause, context.site.origin)
        return outcome.degraded(context, [found], found.message)


def _take_commit(context: Context, admit: Callable[[], Admitted | None]) -> Outcome:
    if (admitted := admit()) is None:
        return _keep_running(context, *at_the_gate(context, []))
    load, inputs = admitted
    try:
        with context.timed("check"), within_deadline(context, "", 0):
            attempt, notes = check(context, load(), inputs)
    except (Failure, Trouble) as stop:
        return _keep_running(context, State.DEGRADED, _findings_of(context, stop))
    context.record.progress.pop("", None)
    _renew_approval(context)
    record = context.record
    digest = context.tried = attempt.release.digest
    if not _has_failed(context) or digest == record.good:
        is_steady = record.rests_on(digest)
        try:
            route = pipeline.route_for(attempt, repairs=context.options.repair_drift)
            return _rest(context, State.LIVE, notes + pipeline.run(route, attempt))
        except Waiting as waiting:
            if waiting.for_window:
                return _keep_running(context, *at_the_window(context, str(waiting), notes))
            last = record.status
            is_held = last and (last.state, last.desired_revision) == (State.HELD, context.revision)
            # Such as for a new scratch pod. Nothing has come to lift the hold.
            if is_held and not record.approval and digest not in (record.pending, record.active):
                context.save()
                return Outcome(last, 1, settled=False)
            return outcome.waiting(context, State.DEGRADED if is_steady else State.APPLYING, notes)
        except (Failure, Trouble) as stop:
            if digest not in (record.pending, record.active):
                return _keep_running(context, State.DEGRADED, _findings_of(context, stop))
            if isinstance(stop, Trouble) or record.good in (None, digest):
                raise
            placed = [at_the_only_edit(each, attempt.edits, context.site.origin) for each in stop.findings]
            record.failed = Failed(findings=placed)
    assert record.failed
    record.failed.revision, record.failed.inputs = context.revision, context.inputs
    return _roll_back(context, record.failed.findings)


def _findings_of(context: Context, stop: Failure | Trouble) -> list[Finding]:
    return stop.findings(context.site.origin) if isinstance(stop, Trouble) else stop.findings


def _has_failed(context: Context) -> bool:
    """Format 1 knew no inputs, and `slurmcd retry` takes both away."""
    failed = context.record.failed
    return bool(failed and (failed.inputs or failed.revision) in (context.inputs, context.revision))


def _renew_approval(context: Context) -> None:
    approval = context.record.approval
    if approval and (approval.revision == context.revision or approval.inputs == context.inputs):
        approval.inputs = context.inputs
        context.approved_by = " and ".join(dict.fromkeys(filter(None, [context.approved_by, approval.by])))
    else:
        context.record.approval = None


def _remove(context: Context, why: str) -> Outcome:
    context.inputs = why
    _renew_approval(context)
    pipeline.run(
        pipeline.REMOVAL if context.record.inventory else pipeline.LET_GO, Attempt.at_removal(context, why)
    )
    return Outcome(None)


def _roll_back(context: Context, causes: list[Finding]) -> Outcome:
    try:
        if (good := context.release(context.record.good)) is None:
            raise Trouble("Its stored copy is gone or damaged.", "Push a good commit.")
        warnings = _restore(context, good, repairs=context.options.repair_drift)
    except Waiting:
        last = context.record.status
        was_back = last and (last.state, last.desired_revision) == (State.ROLLED_BACK, context.revision)
        state = State.DEGRADED if was_back else State.APPLYING
        return outcome.waiting(context, state, causes, "Rolling back, and waiting for")
    except Outage as outage:
        return outcome.degraded(context, _findings_of(context, outage) + causes)
    except (Refusal, Held, Failure, Trouble) as stop:
        found = [] if isinstance(stop, Trouble) else stop.findings
        if isinstance(stop, Held):
            fix = (
                "The rollback is made once that no longer holds. To accept the loss, "
                "push a revert and approve that."
            )
            found = [replace(each, fix=fix) for each in found]
        return outcome.degraded(context, causes + found, f"The last good revision can't be restored: {stop}")
    return _rest(context, State.ROLLED_BACK, causes + warnings)


def _keep_running(
    context: Context, state: State, findings: list[Finding], held: Held | None = None
) -> Outcome:
    """The commit goes no further, but what came before it may still need finishing, undoing or repair."""
    record, last = context.record, context.record.status
    holds, again_in = held.holds if held else [], outcome.AGAIN_IN.get(state)
    if not record.lost and (last is None or (last.state, last.desired_revision) != (state, context.revision)):
        report(context, state, findings, holds=holds)
    # A half-written release is undone for a commit that was judged, and finished for one that could not be.
    unfinished = record.pending if state is State.DEGRADED else None
    if earlier := context.release(record.good if record.failed else unfinished or record.active):
        # If it is the repair itself that is held, the workers are still looked after.
        repairs = context.options.repair_drift and not (held and held.release == earlier.digest)
        try:
            was_good = record.good
            findings = findings + _restore(context, earlier, repairs=repairs)
            if was_good != record.good:
                context.live_revision = earlier.revision
        except Waiting as waiting:
            again_in = again_in if waiting.for_window else 1
        except Outage as outage:
            findings = findings + [each for each in _findings_of(context, outage) if each not in findings]
            again_in = outcome.AGAIN_IN[State.DEGRADED]
            if record.lost:
                state, holds = State.DEGRADED, []
        except (Refusal, Held, Failure, Trouble) as stop:
            if isinstance(stop, Failure) and record.good and not record.failed:
                record.failed = Failed(findings=stop.findings)
            if all(each.message != str(stop) for each in findings):
                message = f"The revision before this one is not running well either: {stop}"
                unwell = warning(
                    "earlier-revision-unwell", context.site.origin, message, "Repair that, or push a fix."
                )
                findings = [*findings, unwell]
            again_in = again_in or outcome.AGAIN_IN[State.DEGRADED]
    return Outcome(report(context, state, findings, holds=holds), again_in)


def _restore(context: Context, release: Release, *, repairs: bool) -> list[Finding]:
    stored, release = release.digest, followed(context, release)
    if fresh := context.target(release.target).refresh(release.rendered):
        release = replace(release, rendered=fresh, shown=None, partitions={})
    context.record.rollout.note_alias(stored, release.digest)
    attempt = Attempt(context, release, goes_back=True)
    return pipeline.run(pipeline.route_for(attempt, repairs=repairs), attempt)


def _rest(context: Context, state: State, findings: list[Finding]) -> Outcome:
    context.record.approval, context.record.progress = None, {}
    context.record.lost, context.record.given_up = [], []
    if not context.record.rollout.deferred:
        context.record.rollout.let_by = None
    if state is State.LIVE:
        context.record.failed = None
    if state is State.LIVE and errors_in(findings):
        # The commit is in, and the cluster is of no use all the same.
        state, context.live_revision = State.DEGRADED, context.revision
    if state is State.LIVE:
        state, findings = arrived(context, findings)
    # No Kubernetes event says that a worker is back, or that Slurm has lifted a DOWN once more.
    looks_again = any(each.id == "worker-behind" for each in findings) or (
        context.record.downed and context.memory.changes
    )
    result = Outcome(
        report(context, state, findings), outcome.AGAIN_IN.get(state, 5 if looks_again else None)
    )
    tidy(context)
    return result
