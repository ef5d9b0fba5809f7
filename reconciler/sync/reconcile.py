"""One pass for one cluster: try the commit, and keep something good running whatever comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from reconciler.candidate import Candidate
from reconciler.findings import Finding, Refusal, Trouble, error, errors_in, warning
from reconciler.spec.tree import Tree
from reconciler.state.status import State, Status
from reconciler.sync.admission import release_for
from reconciler.sync.converge import converge, tidy
from reconciler.sync.follow import followed
from reconciler.sync.report import report, status_of
from reconciler.sync.run import Hold, Run
from reconciler.targets.base import Failure, Waiting

_HELD_AGAIN_IN = 3.0
_DEGRADED_AGAIN_IN = 5.0


@dataclass(frozen=True)
class Outcome:
    # None when the cluster is gone.
    status: Status | None
    again_in: float | None = None
    # Nothing more is going to happen soon without someone's help.
    settled: bool = True


def reconcile(run: Run, load: Callable[[], Candidate], tree: Tree) -> Outcome:
    outcome = attempt(run, lambda: _take_commit(run, load, tree))
    if run.topology_behind:
        return replace(outcome, again_in=min(outcome.again_in or 1, 1), settled=False)
    return outcome


def attempt(run: Run, work: Callable[[], Outcome]) -> Outcome:
    """Turns each way in which `work` can stop into a state."""
    if not run.memory.changes:
        run.memory.steps = {}
    try:
        if run.record.suspended:
            return Outcome(report(run, State.SUSPENDED, message="Run `slurmcd resume` to go on."))
        try:
            return work()
        except Refusal as refusal:
            return _keep_running(run, State.REJECTED, refusal.findings, None)
        except Hold as hold:
            return _keep_running(run, State.HELD, hold.findings, _HELD_AGAIN_IN)
        except Waiting as waiting:
            return _wait(run, State.APPLYING, [], f"Waiting for {waiting}.")
    except Trouble as trouble:
        found = [error("unreachable", run.site.origin, str(trouble), trouble.fix or "It is being retried.")]
        return _degraded(run, found, str(trouble))


def _take_commit(run: Run, load: Callable[[], Candidate], tree: Tree) -> Outcome:
    with run.step("check"):
        candidate = load()
        release, notes = release_for(run, candidate, tree)
    record, memory = run.record, run.memory
    # By revision and not by digest, which changes with the topology.
    if memory.failed is None or memory.failed[0] != run.revision:
        memory.failed = None
        steady = record.rests_on(release.digest)
        try:
            found = notes + converge(run, release)
            if run.topology_behind and run.live_revision != run.revision:
                return _wait(run, State.APPLYING, found, "Waiting for the topology to take in its nodes.")
            outcome = Outcome(report(run, State.LIVE, found))
            tidy(run)
            return outcome
        except Waiting as waiting:
            if not steady:
                raise
            return _wait(run, State.DEGRADED, notes, f"Waiting for {waiting}.")
        except Failure as failure:
            if record.good in (None, release.digest):
                return _degraded(run, failure.findings, "")
            memory.failed = run.revision, failure.findings
    return _roll_back(run, memory.failed[1])


def _roll_back(run: Run, causes: list[Finding]) -> Outcome:
    good = run.release(run.record.good)
    try:
        if good is None:
            raise Trouble("Its stored copy has been deleted.", "Push a good commit.")
        warnings = converge(run, followed(run, good), restoring=True)
    except Waiting as waiting:
        status = run.record.status
        done = status is not None and (status.state, status.desired_revision) == (
            State.ROLLED_BACK,
            run.revision,
        )
        return _wait(
            run,
            State.DEGRADED if done else State.APPLYING,
            causes,
            f"Rolling back, and waiting for {waiting}.",
        )
    except (Refusal, Hold, Failure) as stop:
        return _degraded(run, causes + stop.findings, f"The last good revision can't be restored: {stop}")
    except Trouble as trouble:
        return _degraded(run, causes, f"The last good revision can't be restored: {trouble}")
    outcome = Outcome(report(run, State.ROLLED_BACK, causes + warnings))
    tidy(run)
    return outcome


def _keep_running(run: Run, state: State, findings: list[Finding], again_in: float | None) -> Outcome:
    """The commit goes no further, but what came before it may still need finishing, undoing or repair."""
    record, last = run.record, run.record.status
    if last is None or (last.state, last.desired_revision) != (state, run.revision):
        report(run, state, findings)
    earlier = run.release(record.good if run.memory.failed else record.active)
    if earlier is None:
        return Outcome(report(run, state, findings), again_in)
    try:
        was_good = record.good
        findings = findings + converge(run, followed(run, earlier), restoring=True)
        if was_good != record.good:
            run.live_revision = earlier.revision
    except Waiting:
        again_in = 1
    except (Refusal, Hold, Failure, Trouble) as stop:
        if isinstance(stop, Failure):
            run.memory.failed = "", stop.findings
        message = f"The revision before this one is not running well either: {stop}"
        findings = [*findings, warning("earlier-revision-unwell", run.site.origin, message, "Push a fix.")]
        again_in = _DEGRADED_AGAIN_IN
    return Outcome(report(run, state, findings), again_in)


def _wait(run: Run, state: State, findings: list[Finding], message: str) -> Outcome:
    status = report(run, state, findings, message)
    waited = (datetime.now(UTC) - datetime.fromisoformat(status.since)).total_seconds()
    return Outcome(
        status, again_in=min(max(waited / 20, 0.3), 5), settled=state is State.DEGRADED and waited > 60
    )


def _degraded(run: Run, findings: list[Finding], message: str) -> Outcome:
    try:
        status = report(run, State.DEGRADED, findings, message)
    except Trouble:
        status = status_of(run, State.DEGRADED, errors_in(findings), message)
    return Outcome(status, _DEGRADED_AGAIN_IN)
