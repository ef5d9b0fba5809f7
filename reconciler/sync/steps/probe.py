"""Run a job on a real worker of each set, or else watch users' jobs. It goes on after the change is Live."""

from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Trouble, first_few, warning
from reconciler.probe import evidence, said
from reconciler.probe.look import Look
from reconciler.probe.moves import next_moves, to_gate
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.watch import Try, Watch
from reconciler.sync.context import Attempt

# A batch job takes up to 3 s to start, which is too short to leave the pass for.
_POLL_SECONDS = 6


def probe(attempt: Attempt) -> None:
    context, record = attempt.context, attempt.context.record
    if record.excused and record.excused == context.inputs and not attempt.goes_back:
        message = "The probe fails on the files from before this change too, so it proves nothing."
        fix = "Mend the workers, or name a job that works on them as `trial` in cluster.yaml."
        attempt.warnings.append(warning("probe-incomplete", context.site.origin, message, fix))
    if (watch := record.watch) is None or (watch.phase == "failed" and attempt.goes_back):
        return
    if (slurm := live_slurm(attempt)) is None:
        return
    if not context.options.probe:
        _end(attempt, slurm)
        return
    while probes := _advance(attempt, watch, slurm):
        what = f"the probe on {first_few([name for name, each in watch.tries.items() if each.job], 4)}"
        if record.rests_on(attempt.release.digest) and watch.phase != "control":
            break
        if not context.site.poll(lambda: slurm.are_over(probes) or None, _POLL_SECONDS, what):
            raise Waiting(what)
    attempt.warnings += said.notes(watch, context.site.origin) if record.watch else ()


def live_slurm(attempt: Attempt) -> LiveSlurm | None:
    """None if slurmctld has gone since `verify`. The watch is kept, and the next pass waits for it."""
    controller = attempt.target.controller()
    return LiveSlurm(controller, attempt.rendered) if controller else None


def _advance(attempt: Attempt, watch: Watch, slurm: LiveSlurm) -> list[str]:
    """One look, and what follows from it. Returns the probes that are under way."""
    look = slurm.look()
    look = slurm.look_with_jobs() if evidence.needs_jobs(watch, look) else look
    slurm.cancel(evidence.take_in(watch, look))
    if evidence.is_bad(watch, look):
        _stop(attempt, watch, slurm, look)
    moves = next_moves(watch, look)
    refusal = slurm.gate(moves.gated, look.now)
    watch.ungated = refusal[:400] or watch.ungated
    slurm.resume(moves.lend)
    slurm.drain(look, {name: watch.failed[name] for name in moves.drain_again})
    for node in moves.probes:
        try:
            watch.tries[node] = Try(since=look.now, job=slurm.submit(look, node, is_gated=not refusal))
        except Trouble as why:
            watch.refused[look.set_of[node]] = str(why)[:400]
    probes = [each.job for each in watch.tries.values() if each.job]
    is_rolling = bool(watch.rolls) and not watch.has_rolled
    if not probes and (watch.phase == "control" or (look.now > watch.until and not is_rolling)):
        _end(attempt, slurm)
    elif moves.probes or moves.lend:
        attempt.context.save()
    return probes


def _stop(attempt: Attempt, watch: Watch, slurm: LiveSlurm, look: Look) -> None:
    """Returns only if there is nothing to go back to, so that the failed nodes are merely sick ones."""
    context, record = attempt.context, attempt.context.record
    if watch.phase == "control":
        # The change was not to blame. It is tried again as after `slurmcd retry`, with no probe.
        slurm.resume(look.drained_since(watch.since))
        _end(attempt, slurm)
        if record.failed:
            record.excused, record.failed.revision, record.failed.inputs = record.failed.inputs, "", ""
        raise Waiting("the change to be made again, since the probe fails without it too")
    if watch.fallback == attempt.release.digest or context.release(watch.fallback) is None:
        watch.unproved, watch.unprobed = [], []
        return
    slurm.cancel_every_probe()
    if watch.phase != "failed":
        watch.phase, watch.failed_at, watch.tries = "failed", look.now, {}
        slurm.gate(to_gate(look, [*look.set_of.values()]), look.now)
    record.good, context.live_revision = watch.fallback, watch.fallback_revision or None
    raise Failure(said.failure(watch, look, context.site.origin))


def _end(attempt: Attempt, slurm: LiveSlurm) -> None:
    slurm.cancel_every_probe()
    slurm.gate((), slurm.look().now)
    attempt.context.record.watch = None
