"""Before a change that bears on how jobs start or end: begin its watch, and keep new jobs off the workers."""

import time
from contextlib import suppress

from reconciler.findings import Trouble
from reconciler.judge.edits import Edit
from reconciler.judge.harmless import needs_probe
from reconciler.probe.moves import spare_nodes, to_gate
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.release import Release
from reconciler.state.watch import Watch
from reconciler.sync.context import Attempt

_MOST_SUSPECTS = 20


def close_gate(attempt: Attempt) -> None:
    """The next step saves the watch."""
    context, record, last = attempt.context, attempt.context.record, attempt.context.record.watch
    record.excused = record.excused if record.excused == context.inputs else ""
    edits, good = [each for each in attempt.edits if needs_probe(each)], context.release(record.good)
    if last and attempt.edits:
        last.is_overtaken = True
    if (
        record.excused
        or not (good and context.options.probe)
        or attempt.target_of(good) is not attempt.target
    ):
        return
    # With no edits, this is the change that `last` is for, or one that it makes no difference to.
    if not (edits or (last and last.phase == "failed")):
        return
    record.watch = watch = new_watch(edits, good, last, int(time.time()))
    # The old pods may not even understand a controller that has these keys.
    if good.rendered.details.get("workerRestartKeys") != attempt.rendered.details.get("workerRestartKeys"):
        watch.rolls = [each.name for each in attempt.rendered.workers]
        return
    if not watch.undo_since and all(each.kind == "workers" for each in edits):
        return
    watch.unproved = ["", *(each.name for each in attempt.rendered.workers)]
    with suppress(Trouble):
        if controller := attempt.target.controller():
            slurm = LiveSlurm(controller, good.rendered)
            look = slurm.look()
            watch.since, watch.spare = look.now, spare_nodes(look, watch.unproved)
            watch.ungated = slurm.gate(to_gate(look, watch.unproved), look.now)[:400]


def new_watch(edits: list[Edit], good: Release, last: Watch | None, now: int) -> Watch:
    """What an earlier change has yet to prove, this one must. It also undoes what that one has done."""
    suspects = {each.name: each.at for each in sorted(edits, key=lambda each: each.kind != "file") if each.at}
    rolls = {each.name for each in edits if each.kind == "workers"}
    watch = Watch(fallback=good.digest, fallback_revision=good.revision, since=now)
    if last and not last.has_rolled:
        rolls |= {*last.rolls}
    if last and (last.phase == "failed" or (last.phase == "trying" and last.unproved)):
        watch.fallback, watch.fallback_revision = last.fallback, last.fallback_revision
        watch.undo_since, watch.is_overtaken = last.undo_since or last.since, True
        suspects |= {name: at for name, at in last.suspects.items() if name not in suspects}
    watch.suspects, watch.rolls = dict([*suspects.items()][:_MOST_SUSPECTS]), sorted(rolls)
    return watch
