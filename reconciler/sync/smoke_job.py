"""An upstream's smoke jobs: one at a time and each to its end, so that a flow of commits lets some finish."""

from contextlib import suppress

from reconciler.cluster.stops import Waiting
from reconciler.digest import digest
from reconciler.findings import Refusal, Trouble
from reconciler.probe import smoke
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.rollout import Run, SmokeJob
from reconciler.sync.context import Context


def tend_smoke_job(context: Context, run: Run, live: Run | None) -> None:
    """`run` is the last. `live` is the same spec at this pass's commit, which may have another script."""
    rollout, smoke_at = context.record.rollout, context.course.smoke_at
    with suppress(Trouble, Refusal, Waiting):
        script = smoke_at(run.position.revision)
        if live and (latest := smoke_at(live.position.revision)) != script:
            run.position, script = live.position, latest
        if script is not None and run.script != (wanted := script and digest(script)):
            run.script, run.smoke, rollout.smoke_note = wanted, "due", ""
        is_due = bool(script and run.is_proved and run.smoke == "due")
        if not ((rollout.job or is_due) and (slurm := _slurm(context))):
            return
        if rollout.job:
            _follow(context, slurm, rollout.job)
        if script and is_due and run.smoke == "due" and not rollout.job:
            _submit(context, slurm, run, script)


def note_write(context: Context) -> None:
    """A job that has not started will try other files than those that it was submitted for."""
    if job := context.record.rollout.job:
        spec, job.spec, job.is_disturbed = job.spec, "", True
        with suppress(Trouble, Refusal, Waiting):
            if (slurm := _slurm(context)) and smoke.look(slurm.controller, job.id).state != "queued":
                job.spec = spec


def _follow(context: Context, slurm: LiveSlurm, job: SmokeJob) -> None:
    rollout, result = context.record.rollout, smoke.look(slurm.controller, job.id)
    # It keeps its place in the queue. Had it started meanwhile, nothing would say on which files.
    if not job.spec and result.state == "queued":
        job.spec, job.is_disturbed = rollout.runs[-1].spec, False
    ours = (each for each in reversed(rollout.runs) if (each.spec, each.script) == (job.spec, job.script))
    if (run := next(ours, None)) and result.state in ("queued", "running"):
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
