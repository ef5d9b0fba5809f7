"""Before a change that bears on how jobs start or end: begin its watch, and keep new jobs off the workers."""

import time
from contextlib import suppress
from dataclasses import replace

from reconciler.findings import Trouble
from reconciler.judge.edits import Edit
from reconciler.judge.harmless import needs_probe
from reconciler.probe.evidence import to_prove
from reconciler.probe.moves import spare_nodes, to_gate
from reconciler.probe.slurm import LiveSlurm
from reconciler.probe.undoing import note_closed, undo_of
from reconciler.state.release import Release
from reconciler.state.watch import SCRIPTS, Earlier, Watch
from reconciler.sync.context import Attempt

_MOST_SUSPECTS = 20


def close_gate(attempt: Attempt) -> None:
    """The next step saves the watch."""
    context, record = attempt.context, attempt.context.record
    if record.excuse and record.excuse.inputs != context.inputs:
        record.excuse = None
    good, is_begun = context.release(record.good), record.pending == attempt.release.digest
    if record.watch and attempt.edits and not is_begun:
        record.watch.is_overtaken = True
    if not (good and context.options.probe) or attempt.target_of(good) is not attempt.target:
        return
    # A gate runs out while the daemon is away, so one that is still needed is made again.
    watch = record.watch if is_begun else _begin_watch(attempt, good)
    if not (watch and watch.unproved) or watch.loaded_at:
        return
    with suppress(Trouble):
        if controller := attempt.target.controller():
            slurm = LiveSlurm(controller, good.rendered)
            look = slurm.look()
            if not is_begun:
                watch.since = look.now
                note_closed(watch, look)
            watch.spare = spare_nodes(look, watch.unproved)
            watch.ungated = slurm.gate(to_gate(look, watch.unproved), look.now)[:400]


def _begin_watch(attempt: Attempt, good: Release) -> Watch | None:
    record, last = attempt.context.record, attempt.context.record.watch
    edits, sets = [each for each in attempt.edits if needs_probe(each)], attempt.rendered.workers
    # With no edits, this is a change that `last` makes no difference to.
    if not (edits or (last and last.phase == "failed")):
        return None
    # A later commit than its own may have made the same release.
    revision = (attempt.context.live_revision if record.rests_on(good.digest) else None) or good.revision
    record.watch = watch = new_watch(edits, replace(good, revision=revision), last, int(time.time()))
    watch.excuse = record.excuse
    # The old pods may not even understand a controller that has these keys.
    if good.rendered.details.get("workerRestartKeys") != attempt.rendered.details.get("workerRestartKeys"):
        watch.rolls = [each.name for each in sets]
    elif (watch.undo and not watch.undo.began) or any(each.kind != "workers" for each in edits):
        watch.unproved = to_prove(watch, {"", *(each.name for each in sets)})
    return watch


def new_watch(edits: list[Edit], good: Release, last: Watch | None, now: int) -> Watch:
    """What an earlier change has yet to prove, this one must. It also undoes what that one has done."""
    suspects = {
        _called(each): each.at for each in sorted(edits, key=lambda each: each.kind != "file") if each.at
    }
    rolls = {each.name for each in edits if each.kind == "workers"}
    watch = Watch(fallback=good.digest, fallback_revision=good.revision, since=now)
    if last:
        rolls |= {*last.rolls} if last.is_rolling else set()
        watch.undo, watch.closed = last.undo, last.closed
    if last and (last.phase == "failed" or (last.phase == "trying" and last.unproved)):
        watch.fallback, watch.fallback_revision = last.fallback, last.fallback_revision
        watch.undo, watch.is_overtaken = undo_of(last), True
        suspects |= {name: at for name, at in last.suspects.items() if name not in suspects}
    if last and last.phase == "trying":
        watch.earlier = {
            kind: each
            for kind, each in _scripts_of(last).items()
            if kind not in last.served and not any(kind in _called(one) for one in edits)
        }
    watch.suspects, watch.rolls = dict([*suspects.items()][:_MOST_SUSPECTS]), sorted(rolls)
    return watch


def _called(edit: Edit) -> str:
    return " ".join([edit.name, *sorted(edit.options if edit.kind == "file" else ())])


def _scripts_of(watch: Watch) -> dict[str, Earlier]:
    return watch.earlier | {
        kind: Earlier(at=at, fallback=watch.fallback, fallback_revision=watch.fallback_revision)
        for kind in SCRIPTS
        for name, at in watch.suspects.items()
        if kind in name
    }
