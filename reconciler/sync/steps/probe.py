"""Run a job on a real worker of each set, or else watch users' jobs. It goes on after the change is Live."""

import time
from dataclasses import replace

from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Trouble, first_few
from reconciler.kube import pods
from reconciler.probe import control, evidence, said, verdict
from reconciler.probe.look import Look
from reconciler.probe.moves import next_moves, to_gate
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.watch import Try, Watch
from reconciler.sync.context import Attempt
from reconciler.workers.pool import node_name

# A batch job takes up to 3 s to start, which is too short to leave the pass for.
_POLL_SECONDS = 6


def probe(attempt: Attempt) -> None:
    context, record = attempt.context, attempt.context.record
    if record.excuse and record.excuse.inputs == context.inputs and not attempt.goes_back:
        attempt.warnings.append(said.excused(record.excuse, context.site.origin))
    if (watch := record.watch) is None or (watch.phase == "failed" and attempt.goes_back):
        return
    if (slurm := live_slurm(attempt)) is None:
        return
    if not context.options.probe:
        _end(attempt, watch, slurm)
        return
    while probes := _advance(attempt, watch, slurm):
        what = f"the probe on {first_few([name for name, each in watch.tries.items() if each.job], 4)}"
        if record.rests_on(attempt.release.digest) and watch.phase != "control":
            break
        if not context.site.poll(lambda: slurm.are_over(probes) or None, _POLL_SECONDS, what):
            raise Waiting(what)
    if record.watch and watch.phase != "control":
        attempt.warnings += said.notes(watch, context.site.origin)


def live_slurm(attempt: Attempt) -> LiveSlurm | None:
    """None if slurmctld has gone since `verify`. The watch is kept, and the next pass waits for it."""
    controller = attempt.target.controller()
    return LiveSlurm(controller, attempt.rendered, attempt.target.as_root) if controller else None


def _advance(attempt: Attempt, watch: Watch, slurm: LiveSlurm) -> list[str]:
    """One look, and what follows from it. Returns the probes that are under way."""
    look = _look(attempt, watch, slurm)
    slurm.cancel(evidence.take_in(watch, look))
    if watch.phase != "control" and verdict.is_bad(watch, look):
        _stop(attempt, watch, slurm, look)
    moves = next_moves(watch, look)
    refusal = slurm.gate(moves.gated, look.now)
    watch.ungated = refusal[:400] or watch.ungated
    slurm.resume(moves.lend)
    slurm.drain({name: watch.failed[name] for name in moves.drain_again})
    for node in moves.probes:
        try:
            job = slurm.submit(look, node, is_gated=not refusal, user=watch.probe_as)
            watch.tries[node] = Try(since=look.now, job=job)
        except Trouble as why:
            watch.refused[look.set_of[node]] = str(why)[:400]
    probes = [each.job for each in watch.tries.values() if each.job]
    if probes or watch.lent:
        if moves.probes or moves.lend:
            attempt.context.save()
    elif watch.phase == "control":
        _conclude(attempt, watch, slurm, look)
    elif look.now > watch.until and not watch.is_rolling:
        _end(attempt, watch, slurm)
    return probes


def _look(attempt: Attempt, watch: Watch, slurm: LiveSlurm) -> Look:
    """A set's new pods are tried as soon as the first is in service, since a roll may take days."""
    look = slurm.look()
    old = _on_old_pods(attempt, watch, look) if watch.is_rolling else set()
    ready = (
        {look.set_of[name] for name in look.usable if name not in old} if watch.is_rolling else watch.rolls
    )
    evidence.renew(watch, {*watch.rolls} & {*ready} - {*watch.renewed}, look)
    if watch.phase == "control":
        left_out = look.nodes.keys() - watch.spare
    else:
        left_out = {name for name in old if look.set_of[name] in watch.renewed}
        left_out |= watch.excuse.failed.keys() if watch.excuse else set()
    if evidence.needs_jobs(watch, replace(look, left_out=left_out)):
        look = slurm.look_with_jobs()
    return replace(look, left_out=left_out)


def _on_old_pods(attempt: Attempt, watch: Watch, look: Look) -> set[str]:
    age = time.time() - watch.since
    return look.nodes.keys() - {
        node_name(pod) for pod in attempt.target.running("slurmd") if pods.age(pod) <= age
    }


def _stop(attempt: Attempt, watch: Watch, slurm: LiveSlurm, look: Look) -> None:
    """Returns only if there is nothing to go back to, so that the failed nodes are merely sick ones."""
    context, record = attempt.context, attempt.context.record
    verdict.blame_earlier(watch, look)
    if watch.fallback == attempt.release.digest or context.release(watch.fallback) is None:
        watch.unproved, watch.unprobed = [], []
        return
    slurm.cancel_every_probe(watch)
    if watch.phase != "failed":
        watch.phase, watch.failed_at, watch.tries = "failed", look.now, {}
        slurm.gate(to_gate(look, [*look.set_of.values()]), look.now)
    record.good, context.live_revision = watch.fallback, watch.fallback_revision or None
    record.rollout.fall_back_to(watch.fallback)
    node = min(watch.failed)
    pod = next(
        (each["metadata"]["name"] for each in attempt.target.pods("slurmd") if node_name(each) == node), node
    )
    raise Failure(said.failure(watch, look, context.site.namespace, pod, context.site.origin))


def _conclude(attempt: Attempt, watch: Watch, slurm: LiveSlurm, look: Look) -> None:
    """A change that was not to blame is tried again, as after `slurmcd retry`."""
    record = attempt.context.record
    if control.awaits_a_node(watch, look):
        raise Waiting("a worker on which to probe the files from before the change")
    if record.failed and (excuse := control.excuse_from(watch, look, record.failed.inputs)):
        slurm.resume(
            slurm.look().drained_since(watch.since).keys() & watch.failed.keys() - watch.closed.keys()
        )
        _end(attempt, watch, slurm)
        record.excuse, record.failed.revision, record.failed.inputs = excuse, "", ""
        raise Waiting("the change to be made again, since the probe fails without it too")
    _end(attempt, watch, slurm)
    if watch.undo:
        record.watch = watch
        watch.unproved, watch.unprobed, watch.spare, watch.failed = [], [], [], {}


def _end(attempt: Attempt, watch: Watch, slurm: LiveSlurm) -> None:
    slurm.cancel_every_probe(watch)
    slurm.gate((), slurm.look().now)
    attempt.context.record.watch = None
