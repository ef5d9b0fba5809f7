"""After each pass of a cluster in a rollout: count what it runs, and for how long it has been well."""

import math
import time
from contextlib import suppress
from dataclasses import replace

from reconciler.findings import Trouble
from reconciler.rollout import runs
from reconciler.state.rollout import Run
from reconciler.state.status import State
from reconciler.sync.context import Context
from reconciler.sync.outcome import Outcome
from reconciler.sync.smoke_job import note_write, tend_smoke_job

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
    failure = rollout.has_failed_smoke and rollout.smoke_note
    now, last, memory.well_at = time.monotonic(), memory.well_at, -math.inf
    if run := _running(context) if status.state is not State.SUSPENDED else None:
        is_same = bool(rollout.runs) and rollout.runs[-1].spec == run.spec
        is_counted = now - last < _MOST_SECONDS_APART and not (is_same and memory.has_changed)
        runs.note_running(rollout, run, now - last if is_counted else 0, longest if course.soaks else None)
    # One that only waits for a repair, as of a deleted pod, has its soak paused.
    if (status.state is State.DEGRADED and not status.wait) or runs.complaint_about(status.health):
        runs.start_over(rollout)
    elif run and status.state is not State.DEGRADED:
        memory.well_at, memory.has_changed = now, False
        last_run, watch = rollout.runs[-1], record.watch
        last_run.is_proved |= not (watch and watch.phase == "trying" and watch.unproved)
        if course.soaks:
            # Its script is that of the last commit to be live, and not of one that has been stopped.
            tend_smoke_job(context, last_run, course.run if course.is_live else None)
        course.is_proving = bool(course.soaks) and (
            runs.is_soaking(rollout, longest)
            or (not rollout.runs[-1].has_passed and rollout.runs[-1].smoke == "due")
        )
    if outcome.is_recorded:
        with suppress(Trouble):
            context.save()
    if course.soaks and failure != (rollout.has_failed_smoke and rollout.smoke_note):
        # The pass has been reported already, without that.
        return replace(outcome, again_in=0, settled=False)
    if not course.is_proving:
        return outcome
    soaked = rollout.runs[-1].end - rollout.runs[-1].start
    # A change of leader loses no more than this, and the last look comes just as a soak ends.
    waits = [min(max(each / 20, 1), 30, each - soaked + 0.01) for each in course.soaks if each > soaked]
    waits += [] if rollout.runs[-1].has_passed else [_SMOKE_SECONDS]
    return outcome.within(min(waits))


def before_the_write(context: Context, release: str, *, goes_back: bool) -> None:
    rollout, run = context.record.rollout, context.course.run
    context.memory.has_changed = True
    if run and not goes_back:
        rollout.written = run.model_copy(update={"releases": [release]})
        rollout.position = run.position if rollout.after or rollout.windows else None
    note_write(context)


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
