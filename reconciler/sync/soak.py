"""After each pass of a cluster in a rollout: count what it runs, and run its smoke job."""

import math
import time
from contextlib import suppress
from dataclasses import replace

from reconciler.cluster.stops import Waiting
from reconciler.digest import digest
from reconciler.findings import Refusal, Trouble
from reconciler.probe import smoke
from reconciler.probe.slurm import LiveSlurm
from reconciler.rollout import runs
from reconciler.state.rollout import Run, SmokeJob
from reconciler.state.status import State
from reconciler.sync.context import Context
from reconciler.sync.outcome import Outcome

# Nobody has seen what happened between two looks that are further apart.
_MOST_SECONDS_APART = 120
_SMOKE_SECONDS = 2


def with_soak(context: Context, outcome: Outcome) -> Outcome:
    record, course, status = context.record, context.course, outcome.status
    rollout, memory, longest = record.rollout, context.memory, max(course.soaks, default=0)
    if status is None or not (rollout.runs or rollout.written or course.run):
        return outcome
    if status.state is State.APPLYING or (status.gate and record.good != record.active):
        memory.has_changed = True
        return outcome
    had_failed = rollout.has_failed_smoke
    now, last, memory.well_at = time.monotonic(), memory.well_at, -math.inf
    if run := _running(context) if status.state is not State.SUSPENDED else None:
        is_same = bool(rollout.runs) and rollout.runs[-1].spec == run.spec
        is_counted = now - last < _MOST_SECONDS_APART and not (is_same and memory.has_changed)
        runs.note_running(rollout, run, now - last if is_counted else 0, longest)
    if status.state is State.DEGRADED or runs.complaint_about(status.health):
        runs.start_over(rollout)
    elif run:
        memory.well_at, memory.has_changed = now, False
        _prove(context, rollout.runs[-1])
        course.is_proving = bool(course.soaks) and (
            runs.is_soaking(rollout, longest)
            or (not rollout.runs[-1].has_passed and rollout.runs[-1].smoke == "due")
        )
    if outcome.is_recorded:
        with suppress(Trouble):
            context.save()
    if course.soaks and rollout.has_failed_smoke != had_failed:
        # The pass has been reported already, without that.
        return replace(outcome, again_in=0, settled=False)
    if not course.is_proving:
        return outcome
    soaked = rollout.runs[-1].end - rollout.runs[-1].start
    # A change of leader loses no more than this, and the last look comes just as a soak ends.
    waits = [min(max(each / 20, 1), 30, each - soaked + 0.01) for each in course.soaks if each > soaked]
    waits += [] if rollout.runs[-1].has_passed else [_SMOKE_SECONDS]
    return replace(outcome, again_in=min(*waits, math.inf if outcome.again_in is None else outcome.again_in))


def before_the_write(context: Context, release: str, *, goes_back: bool) -> None:
    rollout, run = context.record.rollout, context.course.run
    context.memory.has_changed = True
    if run and not goes_back:
        rollout.written = run.model_copy(update={"releases": [release]})
        rollout.position = run.position if rollout.after else None
    if job := rollout.job:
        job.is_disturbed = True
        # One that has not started would try other files than those that it is to speak for.
        rollout.job = None
        with suppress(Trouble, Refusal, Waiting):
            if slurm := _slurm(context):
                is_queued = smoke.look(slurm.controller, job.id).state == "queued"
                slurm.cancel([job.id] * is_queued)
                rollout.job = None if is_queued else job


def _running(context: Context) -> Run | None:
    """The head may have been stopped while an earlier commit runs well, or has only now finished its roll."""
    record, course = context.record, context.course
    rollout = record.rollout
    if not (record.good and record.rests_on(record.good)):
        return None
    written, rollout.written = rollout.written, None
    if course.run and course.is_live:
        last = rollout.runs[-1] if rollout.runs else None
        if last and last.spec == course.run.spec and record.good not in last.releases:
            last.releases = [*last.releases[-1:], record.good]
        return course.run.model_copy(update={"releases": [record.good]})
    return next(
        (each for each in (written, *rollout.runs[-1:]) if each and record.good in each.releases), None
    )


def _prove(context: Context, run: Run) -> None:
    rollout, watch, script = context.record.rollout, context.record.watch, context.course.smoke
    run.is_proved = run.is_proved or not (watch and watch.phase == "trying" and watch.unproved)
    if script is not None and run.script != (wanted := script and digest(script)):
        run.script, run.smoke, rollout.smoke_note = wanted, "due", ""
    is_due = bool(run.script and run.is_proved and run.smoke == "due" and context.course.soaks)
    with suppress(Trouble, Refusal, Waiting):
        if not ((rollout.job or is_due) and (slurm := _slurm(context))):
            return
        if rollout.job:
            _follow(context, slurm, rollout.job)
        if script and is_due and run.smoke == "due" and not rollout.job:
            _submit(context, slurm, run, script)


def _follow(context: Context, slurm: LiveSlurm, job: SmokeJob) -> None:
    """One job at a time, and each to its end, or a steady flow of commits would let none finish."""
    rollout, result = context.record.rollout, smoke.look(slurm.controller, job.id)
    run = next(
        (each for each in reversed(rollout.runs) if (each.spec, each.script) == (job.spec, job.script)), None
    )
    if run and result.state in ("queued", "running"):
        rollout.smoke_note = result.note
        return
    slurm.cancel([job.id] * (result.state not in ("passed", "forgotten")))
    rollout.job, rollout.smoke_note = None, ""
    if run and result.state == "passed":
        run.smoke = "passed"
    elif run and result.state == "failed" and not job.is_disturbed:
        run.smoke, rollout.smoke_note = "failed", result.note


def _submit(context: Context, slurm: LiveSlurm, run: Run, script: str) -> None:
    rollout = context.record.rollout
    try:
        rollout.job = SmokeJob(id=smoke.submit(slurm, script), spec=run.spec, script=run.script)
    except Trouble as why:
        if "sbatch: " not in str(why) or "Unable to contact" in str(why) or "timed out" in str(why):
            raise
        run.smoke, rollout.smoke_note = "failed", f"was refused. {str(why)[:400].rstrip('.')}"


def _slurm(context: Context) -> LiveSlurm | None:
    if (release := context.release(context.record.active)) is None:
        return None
    target = context.target(release.target)
    controller = target.controller()
    return LiveSlurm(controller, release.rendered, target.as_root) if controller else None
