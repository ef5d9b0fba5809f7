"""Before a change that bears on how jobs start or end: begin its watch, and keep new jobs off the workers."""

import time
from contextlib import suppress

from reconciler.findings import Trouble
from reconciler.judge.harmless import needs_probe
from reconciler.probe.moves import spare_nodes, to_gate
from reconciler.probe.slurm import LiveSlurm
from reconciler.state.watch import Watch
from reconciler.sync.context import Attempt

_MOST_SUSPECTS = 20


def close_gate(attempt: Attempt) -> None:
    """The next step saves the watch."""
    context, record, last = attempt.context, attempt.context.record, attempt.context.record.watch
    edits = [each for each in attempt.edits if needs_probe(each)]
    good = context.release(record.good)
    if not (edits and good and context.options.probe) or attempt.target_of(good) is not attempt.target:
        return
    if record.excused == context.inputs:
        return
    # What an earlier change has yet to prove, this one must.
    is_open = bool(last and not last.is_control and (last.unproved or last.undo_since))
    suspects = {each.name: each.at for each in sorted(edits, key=lambda each: each.kind != "file") if each.at}
    record.watch = watch = Watch(
        fallback=last.fallback if last and is_open else good.digest,
        fallback_revision=last.fallback_revision if last and is_open else good.revision,
        suspects=dict(
            [*(suspects | (last.suspects if last and is_open else {}) | suspects).items()][:_MOST_SUSPECTS]
        ),
        since=int(time.time()),
        undo_since=last.undo_since or last.since if last and is_open else 0,
        rolling=sorted(
            {*(last.rolling if last else ()), *(each.name for each in edits if each.kind == "workers")}
        ),
    )
    if not is_open and all(each.kind == "workers" for each in edits):
        return
    watch.unproved = ["", *(each.name for each in attempt.rendered.workers)]
    with suppress(Trouble):
        if controller := attempt.target.controller():
            slurm = LiveSlurm(controller, good.rendered)
            look = slurm.look()
            watch.since, watch.spare = look.now, spare_nodes(look, watch.unproved)
            watch.ungated = slurm.gate(to_gate(look, watch.unproved), look.now)[:400]
