"""Ask a scratch Slurm what the change would do: the replay and the trial, side by side. The guards decide."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from reconciler.cluster.controller import Controller
from reconciler.findings import Finding, Trouble, info, warning
from reconciler.guards.snapshot import Unknown
from reconciler.guards.verdict import Fault, Harm
from reconciler.judge.closed import closed_partitions
from reconciler.judge.edits import Edit, Setup, edits_between
from reconciler.judge.harmless import is_harmless, is_topology, needs_replay
from reconciler.judge.replay import replay
from reconciler.judge.sandbox import Bench
from reconciler.judge.trial import check_scripts, trial
from reconciler.preflight.image import with_included
from reconciler.probe.slurm import GATE
from reconciler.shell import in_lane
from reconciler.slurm.node import Node
from reconciler.state.release import Release
from reconciler.sync.context import Attempt, Verdict
from reconciler.sync.look import change_of
from reconciler.sync.scratch_pods import bench_for

# A verdict may keep a commit held for this long. It never lets one go ahead: guard.py asks for a fresh one.
_KEPT_SECONDS = 60


def judge(attempt: Attempt) -> None:
    release, memory = attempt.release, attempt.context.memory
    if not _is_due(attempt):
        return
    before = change_of(attempt).known_before
    attempt.edits = _edits(attempt, before) if before else []
    kept = memory.verdict
    if kept and kept.release == release.digest and time.monotonic() < kept.at + _KEPT_SECONDS:
        attempt.verdict, attempt.is_verdict_old = kept, True
    else:
        attempt.verdict = replace(_verdict(attempt, before), release=release.digest, at=time.monotonic())
        is_sure = not any(
            isinstance(each, Unknown) for each in (attempt.verdict.harms, attempt.verdict.faults)
        )
        memory.verdict, attempt.is_verdict_old = attempt.verdict if is_sure else None, False
    lasting = [each for each in release.warnings if each not in (kept.warnings if kept else ())]
    attempt.release = replace(release, warnings=[*lasting, *attempt.verdict.warnings])


def _is_due(attempt: Attempt) -> bool:
    record, digest = attempt.context.record, attempt.release.digest
    # What ran before needs no replay, unless other commits have come since and jobs may rely on them.
    if attempt.goes_back:
        return record.pending != digest and bool(record.watch and record.watch.is_overtaken)
    if record.pending != digest:
        return True
    # A daemon may have died between its verdict and the write, and any number of jobs come since.
    is_unjudged = digest not in (attempt.context.memory.judged, record.loaded)
    return is_unjudged and bool(record.active) and attempt.target.controller() is not None


def _edits(attempt: Attempt, before: Release) -> list[Edit]:
    """A topology that changes with no new commit has followed the nodes, and there is nothing to hold."""
    context = attempt.context
    if not before.rendered.files or before.target != attempt.release.target:
        return []
    edits = edits_between(Setup.of(before.rendered), Setup.of(attempt.rendered))
    is_same_commit = context.revision in (before.revision, context.live_revision)
    return [each for each in edits if not (is_same_commit and is_topology(each))]


def _verdict(attempt: Attempt, before: Release | None) -> Verdict:
    context, rendered, options = attempt.context, attempt.rendered, attempt.context.options
    at, is_first = context.site.origin, before is None
    if not (options.preflight and (options.replay or options.trial)):
        return Verdict()
    if all(map(is_harmless, attempt.edits)) and not (is_first and attempt.release.shown is not None):
        return Verdict()
    if rendered.controller_image is None:
        message = (
            "This target names no Slurm image, so the last change had no replay and no trial: "
            "it was not tested on your queue, or with a new job."
        )
        return Verdict(warnings=[info("not-replayed", at, message)])
    bench = bench_for(context, rendered)
    commit = _whole(Setup.of(rendered), bench)
    if before is None:
        return Verdict(faults=check_scripts(bench, commit, None, at) if options.trial else ())
    today = _whole(Setup.of(before.rendered), bench)
    for line, path in (*commit.reading.missing, *today.reading.missing):
        message = (
            "The last change had no replay and no trial, which test it on your queue and with a new job, "
            f"since the test pod can't read {path}."
        )
        fix = "Move that file into the cluster's files/, or into the image."
        return Verdict(warnings=[warning("not-replayed", line.origin or at, message, fix)])
    controller = attempt.target_of(before).controller()
    with ThreadPoolExecutor(1) as pool:
        trying = pool.submit(_trial, attempt, bench.in_lane("trial"), controller, today, commit)
        harms, closed = _replay(attempt, bench, controller, today, commit)
    faults, warnings = trying.result()
    return Verdict(harms=harms, faults=faults, warnings=[*closed, *warnings])


def _whole(setup: Setup, bench: Bench) -> Setup:
    """With the image's files that it includes."""
    here = bench.controller
    return replace(setup, files=with_included(setup.files, here.shell, here.unseen))


def _replay(
    attempt: Attempt, bench: Bench, controller: Controller | None, today: Setup, commit: Setup
) -> tuple[list[Harm] | Unknown, list[Finding]]:
    context, at = attempt.context, attempt.context.site.origin
    if not (context.options.replay and any(map(needs_replay, attempt.edits))):
        return [], []
    if controller is None:
        return Unknown("slurmctld is not running."), []
    try:
        with context.timed("replay"):
            harms, jobs = replay(bench, controller, today, commit, fallback=at, spared=GATE)
    except Trouble as why:
        return Unknown(str(why)), []
    return harms, list(closed_partitions(today, commit, jobs, at))


def _trial(
    attempt: Attempt, bench: Bench, controller: Controller | None, today: Setup, commit: Setup
) -> tuple[list[Fault] | Unknown, list[Finding]]:
    context, at = attempt.context, attempt.context.site.origin
    if not context.options.trial or attempt.goes_back:
        return [], []
    try:
        with context.timed("trial"):
            if faults := check_scripts(bench, commit, attempt.edits, at):
                return faults, []
            nodes: dict[str, Node] = {}
            # Without them, the node sets' own definitions will do.
            with suppress(Trouble):
                nodes = controller.through(in_lane(controller.shell, "trial")).nodes() if controller else {}
            return trial(bench, nodes, today, commit, attempt.edits, at)
    except Trouble as why:
        return Unknown(str(why)), []
