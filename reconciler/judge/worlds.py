"""The two scratch controllers of a replay, both booted on a copy of the live state.

One has the cluster as it is, and shows what is lost at once. The other has it empty, and shows which queued
jobs could ever start. Neither can reach a node or a database, and neither runs a program of the user's.
"""

import re
import secrets
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cache

from reconciler.cluster.controller import Controller, set_state
from reconciler.findings import Trouble
from reconciler.judge import rounds
from reconciler.judge.edits import Setup
from reconciler.judge.isolation import disarm
from reconciler.judge.nodes import Definition
from reconciler.judge.sandbox import Container, Sandbox, WontStart, running
from reconciler.judge.state_copy import StateCopy
from reconciler.preflight.auth import use_throwaway_auth
from reconciler.preflight.image import Image
from reconciler.preflight.scratch import Scratch
from reconciler.slurm import hostlist
from reconciler.slurm.errors import CONTROLLER_READY
from reconciler.slurm.queue import Job, id_lists, is_contended, parse_rows, squeue

# Why a job waits in the empty cluster if nothing else stands in its way.
CAN_START = "MaxPoweredUpNodes"

# Each would end a round of scheduling early, or put it off.
_PACING = re.compile(
    r"(?i)defer|bf_|sched_|max_sched|max_rpc|.*_depth|assoc_limit_stop|build_queue|kill_invalid|batch_sched"
)
_THOROUGH = (
    "sched_interval=0",
    "sched_min_interval=0",
    "default_queue_depth=100000000",
    f"max_sched_time={rounds.SECONDS}",
    f"build_queue_timeout={rounds.SECONDS}000000",
    # No job has such a priority, so none that waits keeps back those behind it, which backfill would start.
    "bf_min_prio_reserve=4294967290",
)
# An environment is the number of its variables, in four bytes, and then each with a NUL.
_STAND_IN_SCRIPTS = """echo state {folders} | xargs mkdir -p
for job in {folders}; do
    echo '#!/bin/false' >$job/script && printf '\\1\\0\\0\\0A=1\\0' >$job/environment
done"""
_MOST_ROUNDS = 12
_OUT_OF_SERVICE = re.compile(r"(?i)down|drain|fail|future|invalid|not_responding|power|reboot")
# Logged at the level `debug`. An array's task has its record in brackets, and a failed try ends in a reason.
_SUSPENDS = re.compile(r"gang: suspending JobId=(\d+)(?:_\S*\((\d+)\))?$", re.MULTILINE)


@dataclass(frozen=True)
class Seen:
    """A job as a scratch controller has it."""

    state: str
    reason: str
    is_preempted: bool = False
    time_limit: str = ""


@dataclass(frozen=True)
class World:
    # By the id of the job's record.
    jobs: Mapping[str, Seen]
    # The errors in its log.
    complaints: Sequence[str] = ()
    reservations: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    licenses: Mapping[str, int] = field(default_factory=dict)
    # The records of the jobs that it has preempted, if only for a moment.
    suspended: Collection[str] = ()
    # The names of those that are in some partition.
    nodes: Collection[str] = ()


@dataclass(frozen=True, kw_only=True)
class Stage:
    """Where a world is booted, and on what."""

    controller: Container
    worker: Container | None
    state: StateCopy
    # The unfinished jobs to follow. Any other that is queued fails at the boot, for lack of its script.
    jobs: Sequence[Job]
    # The live nodes that registered themselves.
    dynamic: Mapping[str, Definition]
    # The names of the live nodes that are in service.
    serving: Collection[str] = ()


def as_it_is(stage: Stage, setup: Setup) -> World:
    scratch, schedules = _with_its_scheduler(stage, setup)
    with _booted(stage, scratch, stage.dynamic, schedules=schedules) as box:
        controller = Controller(box)
        states = states_in(controller.ask("sinfo -a -h -O StateComplete:80,NodeList:0"))
        jobs, suspended = _after_a_round(box, scratch) if schedules else (_jobs(controller), set[str]())
        reservations, licenses = controller.reservations(), controller.licenses()
        world = World(jobs, box.complaints(), reservations, licenses, suspended, states.keys())
    if schedules and any(not is_serving([states[name]]) for name in states.keys() & stage.serving):
        return replace(world, suspended=suspended | _preempted_on_fresh_nodes(stage, setup, states.keys()))
    return world


def _with_its_scheduler(stage: Stage, setup: Setup) -> tuple[Scratch, bool]:
    """And whether that is to run, which it does only if a job could be preempted."""
    scratch = cut_off(setup, stage.controller.image)
    preempts = _in_turns(scratch) or scratch.config.value("PreemptType") == "preempt/partition_prio"
    schedules = preempts and 0 < sum(job.is_queued for job in stage.jobs) < len(stage.jobs)
    _set_parameters(
        scratch, "SchedulerParameters", _PACING, *(_THOROUGH if schedules else ["sched_interval=-1"])
    )
    if _in_turns(scratch):
        scratch.override("SlurmctldDebug", "debug")
    return scratch, schedules


def _in_turns(scratch: Scratch) -> bool:
    """Gang scheduling suspends a job for one of a higher tier, even with no PreemptType."""
    return "gang" in scratch.config.value("PreemptMode").lower()


def _after_a_round(box: Sandbox, scratch: Scratch) -> tuple[dict[str, Seen], set[str]]:
    """The jobs, and the records of those that were suspended."""
    rounds.await_round(Controller(box))
    if box.has_lost_nodes(patience=10):
        raise Trouble("The replay's controller was too slow to show what would be preempted.")
    jobs = _jobs(Controller(box))
    return jobs, suspended_in(box.run("grep 'gang: suspending' log").out) if _in_turns(scratch) else set()


def _preempted_on_fresh_nodes(stage: Stage, setup: Setup, names: Collection[str]) -> set[str]:
    """A node that was just resumed is saved as not responding, maybe for minutes, and would get no job."""
    scratch, _ = _with_its_scheduler(stage, setup)
    _define(scratch, stage, stage.dynamic, "IDLE")
    with _booted(stage, scratch, stage.dynamic, schedules=True, without=("node_state",)) as box:
        if closed := sorted({*names} - {*stage.serving, rounds.NODE}):
            box.run(
                f"scontrol update NodeName={shlex.quote(hostlist.compress(closed))} State=DRAIN Reason=closed"
            )
        jobs, suspended = _after_a_round(box, scratch)
    return suspended | {id for id, each in jobs.items() if each.is_preempted or each.state == "PREEMPTED"}


def is_serving(states: Collection[str]) -> bool:
    return not _OUT_OF_SERVICE.search(" ".join(states))


def states_in(sinfo: str) -> dict[str, str]:
    rows = (row for line in sinfo.splitlines() if len(row := line.split()) == 2)
    return {name: states for states, hosts in rows for name in hostlist.expand(hosts)}


def suspended_in(log: str) -> set[str]:
    """The job that takes another's place can't be launched here, so the queue soon shows no trace of it."""
    return {record or id for id, record in _SUSPENDS.findall(log)}


def once_empty(stage: Stage, setup: Setup, nodes: Mapping[str, Definition]) -> World:
    """Every node is powered down and none may power up. So Slurm places each job, and starts none."""
    scratch = cut_off(setup, stage.controller.image)
    _set_parameters(scratch, "SchedulerParameters", _PACING, *_THOROUGH)
    _set_parameters(scratch, "SlurmctldParameters", re.compile("(?i)max_powered"), "max_powered_nodes=0")
    for key, value in {
        "SuspendTime": "3600",
        "SuspendProgram": "/bin/true",
        "ResumeProgram": "/bin/true",
    }.items():
        scratch.override(key, value)
    scratch.drop("SuspendExcNodes", "SuspendExcParts", "SuspendExcStates")
    _define(scratch, stage, nodes, "CLOUD")
    # Closing a partition by name is meant.
    scratch.edit_options("PartitionName", ("suspendtime", "powerdownonidle"), ("State", "UP"))
    with _booted(stage, scratch, nodes, schedules=True, without=("node_state",)) as box:
        controller = Controller(box)
        reservations = controller.reservations()
        box.run(_clearing(stage.jobs, reservations, controller), 120)
        queued = [job for job in stage.jobs if job.is_queued]
        seen = _in_each_partition(controller, queued, _after_rounds(controller, queued))
        return World(seen, box.complaints(), reservations)


def _define(scratch: Scratch, stage: Stage, dynamic: Mapping[str, Definition], state: str) -> None:
    """Every node, for a controller that has none of them in its saved state."""
    for line in scratch.reading.directives:
        if line.key.lower() == "nodename" and (line.option("State") or "").upper() != "FUTURE":
            scratch.edit_line(line, ("reason",), ("State", state))
    for name, options in dynamic.items():
        pairs = [(key, value) for key, value in options.items() if value]
        scratch.add_line(
            [("NodeName", name), *pairs, ("NodeAddr", stage.controller.image.loopback), ("State", state)]
        )


def cut_off(setup: Setup, image: Image) -> Scratch:
    scratch = Scratch({name: file for name, file in setup.files.items() if not file.text.startswith("#!")})
    disarm(scratch, image)
    for key, value in {
        "SchedulerType": "sched/builtin",
        "SlurmctldDebug": "info",
        "MessageTimeout": str(2 * rounds.SECONDS),
    }.items():
        scratch.override(key, value)
    scratch.drop("SlurmSchedLogLevel", "PrivateData", "PrologFlags", "CompleteWait")
    return scratch


def _set_parameters(scratch: Scratch, key: str, unwanted: re.Pattern[str], *more: str) -> None:
    kept = [each for each in scratch.items(key) if not unwanted.match(each)]
    scratch.override(key, ",".join([*kept, *more]))


@contextmanager
def _booted(
    stage: Stage,
    scratch: Scratch,
    dynamic: Collection[str],
    *,
    schedules: bool,
    without: Collection[str] = (),
) -> Iterator[Sandbox]:
    # slurmctld fails a queued job that has no folder, and stops if it starts one that has no script.
    numbers = {each for job in stage.jobs for each in (int(job.record), job.number)}
    folders = " ".join(f"state/hash.{number % 10}/job.{number}" for number in numbers)
    prepare = f"{stage.state.restoring(without=without)}\n{_STAND_IN_SCRIPTS.format(folders=folders)}"
    here, key, ready = stage.controller, secrets.token_hex(32), CONTROLLER_READY
    auth = use_throwaway_auth(scratch, here.image, key)
    nodes = {*dynamic, *(name for line in scratch.config.nodes for name in hostlist.expand(line.value))}
    with (
        rounds.nudging(scratch, here, stage.worker, key, nodes) if schedules else nullcontext(),
        running(here.shell, scratch, auth=auth, start="slurmctld -D", ready=ready, prepare=prepare) as box,
    ):
        try:
            yield box
        except Trouble:
            if (log := box.run("tail -n 400 log").out).rstrip().rpartition("\n")[2].startswith("@exited"):
                raise WontStart(log) from None
            raise


def _jobs(controller: Controller) -> dict[str, Seen]:
    separator, fields = f"<{secrets.token_hex(4)}>", ("JobId", "State", "Reason", "PreemptTime", "TimeLimit")
    try:
        rows = parse_rows(controller.ask(squeue(separator, fields), 60), separator, len(fields))
    except ValueError as why:
        raise Trouble(f"The replay's list of jobs can't be understood: {why}.") from None
    return {
        id.strip(): Seen(state, reason, preempted.isdigit(), limit)
        for id, state, reason, preempted, limit in rows
    }


def _clearing(
    jobs: Sequence[Job], reservations: Mapping[str, Mapping[str, str]], controller: Controller
) -> str:
    """Shell that ends the running jobs, and lifts all else that a queued one waits for but nodes."""
    queued = [job for job in jobs if job.is_queued]
    updates = {
        "Dependency=": [job for job in queued if job.dependency],
        "ReservationName=": [job for job in queued if job.reservation],
        "StartTime=now": [job for job in queued if job.reason == "BeginTime"],
    }
    for job, others in _outside_reservations(queued, reservations, controller):
        updates.setdefault(f"ExcNodeList={others}", []).append(job)
    commands = [
        ["scontrol", "update", f"JobId={ids}", each] for each, some in updates.items() for ids in _ids(some)
    ]
    commands += [["scontrol", "release", ids] for ids in _ids([job for job in queued if job.is_held])]
    if started := [job.record for job in jobs if not job.is_queued]:
        commands.append(["scancel", *started])
    commands += [["scontrol", "delete", f"ReservationName={name}"] for name in reservations]
    return "\n".join(map(shlex.join, commands))


def _outside_reservations(
    queued: Sequence[Job], reservations: Mapping[str, Mapping[str, str]], controller: Controller
) -> Iterator[tuple[Job, str]]:
    """Each job that is bound to its reservations' nodes, with those that it may not have."""
    nodes = cache(controller.nodes)

    @cache
    def outside(names: str) -> str:
        some = [reservations.get(name, {}) for name in names.split(",")]
        if any(
            each.get("NodeCnt", "0") == "0" or re.search("FLEX|ANY_NODES", each.get("Flags", ""))
            for each in some
        ):
            return ""
        return hostlist.compress(
            sorted(nodes().keys() - {name for each in some for name in hostlist.expand(each["Nodes"])})
        )

    for job in queued:
        if job.reservation and (others := outside(job.reservation)):
            yield job, ",".join(filter(None, [job.excluded_nodes, others]))


def _ids(jobs: Sequence[Job]) -> list[str]:
    return id_lists([job.record for job in jobs])


def _after_rounds(controller: Controller, queued: Sequence[Job]) -> dict[str, Seen]:
    """A job that names its nodes, or is heterogeneous, blocks those behind it. Once judged, it makes way."""
    mixed = {job.record for job in queued if "+" in job.id}
    blocking = mixed | {job.record for job in queued if job.required_nodes}
    waiting, seen = {job.record for job in queued}, dict[str, Seen]()
    for _ in range(_MOST_ROUNDS if waiting else 0):
        rounds.await_round(controller)
        seen |= {id: each for id, each in _jobs(controller).items() if id in waiting}
        waiting = {id for id in waiting - mixed if id in seen and is_contended(seen[id].reason)}
        if not waiting or not (done := blocking - waiting):
            break
        blocking -= done
        controller.shell.run(shlex.join(["scancel", *done]))
    return seen


def _in_each_partition(
    controller: Controller, queued: Sequence[Job], seen: dict[str, Seen]
) -> dict[str, Seen]:
    """Slurm shows why a job waits in the last of its partitions that it has tried, but any one will do.

    So each is left open alone in turn. With no database, moving the job to it fails now and then.
    """
    several = [job for job in queued if len(job.partitions) > 1 and "+" not in job.id]

    def stuck() -> list[Job]:
        return [job for job in several if job.record in seen and seen[job.record].reason != CAN_START]

    names = sorted({name for job in stuck() for name in job.partitions})
    for name in names:
        if jobs := [job for job in stuck() if name in job.partitions]:
            commands = [set_state(each, "UP" if each == name else "DOWN") for each in names]
            commands += [["release", ids] for ids in _ids(jobs)]
            controller.shell.run("\n".join(shlex.join(["scontrol", *each]) for each in commands), 120)
            again = _after_rounds(controller, jobs)
            seen = seen | {id: each for id, each in again.items() if each.reason == CAN_START}
    return seen
