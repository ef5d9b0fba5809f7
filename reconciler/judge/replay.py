"""The replay: what a commit would do to the jobs, reservations and licences that Slurm has now."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from reconciler.cluster.controller import Controller
from reconciler.findings import Origin, Trouble
from reconciler.guards.verdict import Harm
from reconciler.judge import signs, worlds
from reconciler.judge.blame import lines_behind
from reconciler.judge.edits import Setup
from reconciler.judge.nodes import dynamic_nodes
from reconciler.judge.sandbox import Bench, WontStart
from reconciler.judge.signs import Live, Sign, Signs
from reconciler.judge.state_copy import StateCopy, copy_state, stamp
from reconciler.shell import in_lane
from reconciler.slurm import errors, power
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job

# slurmctld saves its jobs at most 5 s after one is submitted or started.
SAVE_SECONDS = 7


@dataclass(frozen=True)
class _Outcome:
    # What only the commit's files show, and how to look for that under any others.
    signs: Signs
    look: Callable[[Setup], Signs]
    # What today's files show too.
    shared: Signs


def replay(
    bench: Bench, controller: Controller, today: Setup, commit: Setup, *, fallback: Origin, spared: str = ""
) -> tuple[list[Harm], Sequence[Job]]:
    """Also returns the unfinished jobs. Raises `Trouble` if it can't tell. `spared` is our reservation."""
    nodes, reservations = controller.nodes(), controller.reservations()
    reservations.pop(spared, None)
    folder = controller.config()["StateSaveLocation"]
    hosts = {node.fields.get("NodeAddr", "") for node in nodes.values()} - {"", *nodes}
    people = {each.get(key, "") for each in reservations.values() for key in ("Users", "Groups")} - {
        "",
        "(null)",
    }
    take_copy = partial(copy_state, in_lane(controller.shell, "copy"), folder, hosts=hosts, people=people)
    with ThreadPoolExecutor(1) as pool:
        copying = pool.submit(take_copy)
        live = Live(
            jobs=[job for job in controller.jobs() if not (job.ended or job.is_probe)],
            reservations=reservations,
            serving=_serving(nodes),
        )
    if not (live.jobs or live.reservations):
        return [], []
    copy, alike = copying.result(), signs.stand_ins(live.jobs)
    run = partial(_both_worlds, bench, live, [some[0] for some in alike.values()], nodes, today, commit)
    outcomes = run(copy)
    # The jobs, the nodes and the reservations are saved one after the other.
    for _ in range(3):
        shared = outcomes[0].shared
        # Slurm says why it drops a reservation that it has found in the copy.
        is_new = any(sign.kind == "reservation" and not sign.words for sign in shared.values())
        is_behind = is_new or signs.NODES_BEHIND in shared or _newer_than(copy, shared, alike)
        if not (is_behind and _is_saved_again(controller, folder, copy)):
            break
        outcomes = run(copy := take_copy())
    if signs.NODES_BEHIND in outcomes[0].shared:
        raise Trouble(
            "A job runs on a node that slurmctld has not saved, or that no partition of the files has."
        )
    _require_none_unsaved(controller, _newer_than(copy, outcomes[0].shared, alike))
    return list(_harms(outcomes, live, alike, today, commit, fallback)), live.jobs


def _serving(nodes: Mapping[str, Node]) -> set[str]:
    """One that does not respond is soon back, or else down. One that sleeps is woken for a job."""
    return {
        name
        for name, each in nodes.items()
        if each.partitions and worlds.is_serving(each.states - {"NOT_RESPONDING"} - power.STATES)
    }


def _both_worlds(
    bench: Bench,
    live: Live,
    followed: Sequence[Job],
    nodes: Mapping[str, Node],
    today: Setup,
    commit: Setup,
    copy: StateCopy,
) -> list[_Outcome]:
    dynamic = dynamic_nodes(nodes.values(), (), ())

    def stage(lane: str) -> worlds.Stage:
        here = bench.in_lane(lane)
        worker = next((each for each, _ in here.workers), None)
        return worlds.Stage(
            controller=here.controller,
            worker=worker,
            state=copy,
            jobs=followed,
            dynamic=dynamic,
            serving=live.serving,
        )

    def as_it_is(setup: Setup) -> Signs:
        return signs.at_once(live, followed, worlds.as_it_is(stage("now"), setup))

    def once_empty(setup: Setup) -> Signs:
        defined = dynamic_nodes(nodes.values(), today.workers, setup.workers)
        return signs.in_the_end(live, followed, worlds.once_empty(stage("empty"), setup, defined))

    has_more_to_show = live.reservations or any(job.is_queued for job in followed)
    with ThreadPoolExecutor(2) as pool:
        looks = [as_it_is, once_empty] if has_more_to_show else [as_it_is]
        return list(pool.map(lambda look: _compared(look, today, commit), looks))


def _compared(look: Callable[[Setup], Signs], today: Setup, commit: Setup) -> _Outcome:
    """Today's files are booted only if the commit's show something."""

    def or_refusal(setup: Setup) -> Signs:
        try:
            return look(setup)
        except WontStart as log:
            said = "; ".join(errors.complaints(str(log))[-2:]) or "it stops"
            return {"state": Sign("state", errors.without_passwords(said, setup.files))}

    found = or_refusal(commit)
    before = or_refusal(today) if found else {}
    # Both boot in the commit's image, so a new one may be the cause.
    if "state" in before and today.image != commit.image:
        before = {}
    if "state" in before:
        raise Trouble(
            f"The replay's controller does not start even on today's files: {before['state'].words}."
        )
    new = {key: sign for key, sign in found.items() if key not in before and key != signs.NODES_BEHIND}
    return _Outcome(new, look, before)


def _newer_than(copy: StateCopy, unseen: Signs, alike: Mapping[str, list[Job]]) -> list[Job]:
    """The followed jobs that the copy lacks, or has still queued."""
    jobs = [alike[record][0] for record, sign in unseen.items() if record in alike and sign.kind == "lost"]
    return [
        job for job in jobs if max(job.submitted, 0 if job.is_queued else job.started) >= copy.saved_at - 1
    ]


def _is_saved_again(controller: Controller, folder: str, copy: StateCopy) -> bool:
    deadline = time.monotonic() + SAVE_SECONDS
    while stamp(controller.shell, folder) == copy.stamp:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def _require_none_unsaved(controller: Controller, behind: Sequence[Job]) -> None:
    """One that has started since is in the copy as a queued job, and has been judged as one."""
    unsaved = {job.id for job in behind if job.is_queued}
    if unsaved and (still := [job for job in controller.jobs() if job.id in unsaved and job.is_queued]):
        raise Trouble(f"slurmctld has not saved job {still[0].id} in {SAVE_SECONDS} s.")


def _harms(
    outcomes: Sequence[_Outcome],
    live: Live,
    alike: Mapping[str, list[Job]],
    today: Setup,
    commit: Setup,
    fallback: Origin,
) -> Iterator[Harm]:
    """Each job is named once, for the first thing that would befall it."""
    by_record, told = {job.record: job for job in live.jobs}, set[str]()
    for outcome in outcomes:
        new = {key: sign for key, sign in outcome.signs.items() if key not in told}
        lines = lines_behind(new, today, commit, partial(_keys_shown, outcome.look, "state" in new))
        groups: dict[tuple[Sign, Origin], dict[str, Job]] = {}
        for key, sign in new.items():
            if sign.kind == "license":
                jobs = [job for job in live.jobs if sign.name in signs.licenses_of(job)]
            else:
                jobs = alike.get(key) or ([by_record[key]] if key in by_record else [])
            groups.setdefault((sign, lines[key] or fallback), {}).update({job.record: job for job in jobs})
        for (sign, at), some in groups.items():
            jobs = sorted(some.values(), key=lambda job: job.number)
            yield Harm(kind=sign.kind, at=at, words=sign.words, name=sign.name, jobs=jobs)
        told |= {*new, *(record for some in groups.values() for record in some)}


def _keys_shown(look: Callable[[Setup], Signs], is_refusal: bool, setup: Setup) -> list[str]:
    try:
        return list(look(setup))
    except WontStart:
        if is_refusal:
            return ["state"]
        raise
