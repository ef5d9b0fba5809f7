"""The trial: whether a plain job, which works on today's files, works on the commit's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from reconciler.findings import Finding, Origin, error, warning
from reconciler.guards.verdict import IF_TRIAL_FAILS, Fault
from reconciler.judge import trial_jobs
from reconciler.judge.blame import lines_behind
from reconciler.judge.edits import Edit, Setup
from reconciler.judge.nodes import Definition, dynamic_nodes, options_of
from reconciler.judge.sandbox import Bench, Container, WontStart
from reconciler.judge.syntax import script_faults
from reconciler.judge.trial_jobs import BARE_JOB, DEFAULT
from reconciler.preflight.scripts import delivered_to
from reconciler.render.rendered import WorkerSet
from reconciler.slurm import errors
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.node import Node

_LAUNCH = "launch"
# A job is tried in this many partitions beside the default one.
_MOST_PARTITIONS = 20
# Slurm's words for why it fails, by what was tried.
Failures = dict[str, str]


def check_scripts(bench: Bench, commit: Setup, edits: Sequence[Edit] | None, fallback: Origin) -> list[Fault]:
    """Those that `edits` change, or bring to another image. With None, all of them."""
    is_all = edits is None or any(each.kind == "image" or "image" in each.options for each in edits)
    changed = {each.name for each in edits or () if each.kind == "file"}
    named = {
        line.value for each in edits or () if each.kind == "key" for line in commit.config.all(each.name)
    }
    places = [(bench.controller, "controller", "in the controller's image")] + [
        (each, "worker", f"in the image of {', '.join(one.name for one in sets)}")
        for each, sets in bench.workers
    ]
    faults: dict[str, Fault] = {}
    path, lines = commit.trial_path, commit.trial.splitlines()
    job = {path: SlurmFile.from_lines((text, Origin(path, n)) for n, text in enumerate(lines, 1))}
    checks_job = commit.trial and (is_all or any(each.kind == "trial" for each in edits or ()))
    for here, place, where in places:
        names = [
            name
            for name in delivered_to(commit.files, place)
            if is_all or name in changed or any(path.endswith(name) for path in named)
        ]
        names += job if checks_job and place == "worker" else ()
        for fault in script_faults({**commit.files, **job}, names, here.shell, where, here.unseen, fallback):
            faults.setdefault(fault.subject, fault)
    return list(faults.values())


def trial(
    bench: Bench,
    nodes: Mapping[str, Node],
    today: Setup,
    commit: Setup,
    edits: Sequence[Edit],
    fallback: Origin,
) -> tuple[list[Fault], list[Finding]]:
    """Why no new job would work, and warnings. Raises `Trouble` if it can't tell."""
    named = [
        each.name for each in edits if each.kind == "partition" and each.name in commit.config.partitions
    ]
    partitions = [DEFAULT, *[name for name in named if name in today.config.partitions][:_MOST_PARTITIONS]]

    def admission(setup: Setup) -> Failures:
        defined = _nodes_of(setup, today, nodes)
        return trial_jobs.admission(bench.controller, setup, defined, setup.trial or BARE_JOB, partitions)

    # A guard asks whether it is meant that no worker is left.
    has_nodes = bool(commit.workers or commit.config.nodes)
    looks: list[Callable[[Setup], Failures]] = [admission] if has_nodes else []
    warnings = []
    for number, (worker, sets) in enumerate(bench.workers):
        if trial_jobs.can_launch(bench.controller.image, worker.image):
            here = bench.in_lane(f"launch-{number}").controller
            looks.append(partial(_launch, here, worker, sets))
        else:
            message = (
                f"The trial, a test job before each change, launched no task in the image of {sets[0].name}: "
                "it has no munge or auth/none."
            )
            warnings.append(
                warning("trial-incomplete", sets[0].origin or fallback, message, "Add munge to that image.")
            )
    with ThreadPoolExecutor(len(looks) or 1) as pool:
        judge = partial(_judged, today=today, commit=commit, fallback=fallback)
        found = [each for some in pool.map(judge, looks) for each in some]
    faults = {each.subject: each for each in found if each.finding.severity == "error"}
    return [*faults.values()], warnings + [each.finding for each in found if each.finding.severity != "error"]


def _nodes_of(setup: Setup, today: Setup, live: Mapping[str, Node]) -> dict[str, Definition]:
    """A set that is scaled to nothing still has a node here: jobs may queue for it."""
    some = [replace(each, replicas=1) if each.replicas == 0 else each for each in setup.workers]
    nodes = dynamic_nodes(live.values(), today.workers, some)
    have = {feature for each in nodes.values() for feature in each.get("features", "").split(",")}
    return nodes | dynamic_nodes(
        (), (), [replace(each, replicas=1) for each in some if each.name not in have]
    )


def _launch(here: Container, worker: Container, sets: Sequence[WorkerSet], setup: Setup) -> Failures:
    memory = options_of(sets[0]).get("realmemory", "1024")
    why = trial_jobs.launch(here, worker, setup, memory)
    return {_LAUNCH: why} if why else {}


def _judged(look: Callable[[Setup], Failures], today: Setup, commit: Setup, fallback: Origin) -> list[Fault]:
    def or_refusal(setup: Setup) -> Failures:
        try:
            return look(setup)
        except WontStart as log:
            said = errors.without_passwords("; ".join(errors.complaints(str(log))[-2:]), setup.files)
            return {"boot": said or "it stops"}

    found = or_refusal(commit)
    before = or_refusal(today) if found else {}
    if "boot" in before and "boot" not in found:
        return []
    new = {key: words for key, words in found.items() if key not in before}
    lines = lines_behind(new, today, commit, or_refusal)
    faults = [_fault(key, words, commit, lines[key] or fallback) for key, words in new.items()]
    return faults + list(_blind_spots({key: found[key] for key in found.keys() & before.keys()}, fallback))


def _fault(key: str, words: str, commit: Setup, at: Origin) -> Fault:
    # Lua names its own line.
    line = errors.named_line([words], commit.files) if ".lua:" in words else None
    at, job = (line and line.origin) or at, "the trial job" if commit.trial else "a plain job"
    if key not in (DEFAULT, _LAUNCH, "boot"):
        message = f"Partition {key} would no longer take {job}. Slurm says: {words}."
        return Fault(warning("partition-refuses-trial", at, message, "Nothing, if that is meant."), key)
    message = f"With this change, {job} fails that works today. Slurm says: {words}."
    return Fault(
        error("trial-failed", at, message, IF_TRIAL_FAILS), "launch" if key == _LAUNCH else "submission"
    )


def _blind_spots(failing: Failures, at: Origin) -> Iterator[Fault]:
    for key in failing.keys() & {DEFAULT, _LAUNCH, "boot"}:
        message = (
            f"This change is untested, since the trial's test job fails on today's files too: {failing[key]}."
        )
        fix = "Name a batch script that Slurm accepts as `trial` in cluster.yaml." if key == DEFAULT else ""
        yield Fault(
            warning("trial-incomplete", at, message, fix or "A test job still runs on a real worker."), key
        )
