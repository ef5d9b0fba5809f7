"""Jobs that fit on a node today, and won't once its memory or the default for a job has changed."""

import re
from collections.abc import Iterator
from itertools import islice

from reconciler.findings import Finding, counted, first_few, warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.job_memory import Room, rooms
from reconciler.upgrade.results import Difference, Result

ID = "jobs-stop-fitting"
_MOST_SCRIPTS = 50
_ASKS_FOR_MEMORY = re.compile(r"^#SBATCH\b[^#]*?\s--mem[= ]([0-9]{1,12})([MGT]?)B?\b", re.IGNORECASE)
_UNITS = {"": 1, "M": 1, "G": 1024, "T": 1024**2}


def rule(crossing: Crossing) -> Iterator[Result]:
    before, after = rooms(crossing.before), rooms(crossing.after)
    # Partitions that share a node set and a default have one cause, and get one finding.
    alike: dict[tuple[str, Room, Room], list[str]] = {}
    for (partition, node_set), room in after.items():
        if today := before.get((partition, node_set)):
            alike.setdefault((node_set, today, room), []).append(partition)
    for (node_set, today, room), names in alike.items():
        yield from _change(crossing, node_set, names, today, room)
    if {name for _, name in after} == {each.name for each in crossing.node_sets if each.replicas != 0}:
        yield from _scripts(crossing, [*before.values()], [*after.values()])


def _change(crossing: Crossing, node_set: str, names: list[str], today: Room, room: Room) -> Iterator[Result]:
    lead = f"In partition{'s' * (len(names) > 1)} {first_few(names, 5)}, a job with no --mem"
    at, subject = room.default_at or room.size_at, f"{node_set} in {names[0]}"
    if room.is_counted and not room.default and today.at_once != 1:
        message = (
            f"{lead} will take all the memory of a node of {node_set}, since no DefMemPerCPU is set. A node "
            f"will run one such job at a time{f', and not {today.at_once}' if today.at_once else ''}."
        )
        fix = f"Set slurmConfig.DefMemPerCPU: {today.default or room.memory // (room.cpus or 1)}."
        yield warning(ID, crossing.slurm_setting("DefMemPerCPU").origin or at, message, fix)
        yield Difference("Behaviour", f"{subject}: jobs at once", str(today.at_once or "several"), "1")
        return
    lead += (
        f" gets {room.key}={room.default}, and a node of {node_set} will have {room.memory} MiB"
        f"{' if its machine has no more than its limit' * room.is_guess}."
    )
    key = room.key if room.default_at else f"slurmConfig.{room.key}"
    most = room.memory // (1 if room.is_per_node else room.cpus or today.widest or room.widest or 1)
    if _is_narrower(today, room):
        fix = f"Set {key} to {most} or less, or have such jobs ask for --mem."
        yield warning(ID, at, f"{lead} {_loss(today, room)}", fix)
        old = "all" if today.widest is None else f"{today.widest}{' or more' * _may_be_more(today)}"
        yield Difference("Behaviour", f"{subject}: CPUs for one job", old, str(room.widest))
    elif room.is_counted and not today.is_counted and 0 < (room.at_once or 0) < (room.cpus or 0):
        message = (
            f"{lead} Once memory is counted, it runs at most {counted(room.at_once or 0, 'such job')} of one "
            f"CPU at a time, though it has {room.cpus} CPUs. The others will wait."
        )
        fix = f"Set {key} to {room.memory // (room.cpus or 1)} or less, or have such jobs ask for --mem."
        yield warning(ID, at, message, fix)
        yield Difference("Behaviour", f"{subject}: jobs at once", "one a core", str(room.at_once))


def _is_narrower(today: Room, room: Room) -> bool:
    if room.widest is None or room == today:
        return False
    if today.widest is None:
        return room.widest < (room.cpus or room.widest + 1)
    # With no count of CPUs to compare with, a little less memory may cost nothing.
    is_short = room.widest < (room.cpus or 1)
    return is_short and (room.widest < today.widest or (_may_be_more(today) and not room.is_guess))


def _may_be_more(today: Room) -> bool:
    """The machine may have more memory than the pod's limit."""
    return today.is_guess and today.widest != today.cpus


def _loss(today: Room, room: Room) -> str:
    if today.widest is None:
        now = "Today only the node's CPUs limit it."
    elif today.widest == room.widest:
        now = "Today the machine's whole memory counts, which may be more."
    else:
        now = f"Today it can have {'at least ' * _may_be_more(today)}{counted(today.widest, 'CPU')}."
    if not room.widest:
        return f"So no such job will run there. {now}"
    return f"So such a job can have at most {counted(room.widest, 'CPU')} there{_gpus(room)}. {now}"


def _gpus(room: Room) -> str:
    if not (room.cpus_per_gpu and room.widest):
        return ""
    gpus = counted(room.widest // room.cpus_per_gpu, "GPU")
    return f", or {gpus} at DefCpuPerGPU={room.cpus_per_gpu}"


def _scripts(crossing: Crossing, before: list[Room], after: list[Room]) -> Iterator[Finding]:
    """Only those that surely fit some node today, and will fit none."""
    old, new = (max((each.memory for each in side), default=0) for side in (before, after))
    if new >= old:
        return
    lines = crossing.repository.lines("#SBATCH", _ASKS_FOR_MEMORY)
    asked = ((at, int(match[1]) * _UNITS[match[2].upper()]) for at, match in lines)
    for at, memory in islice((each for each in asked if new < each[1] <= old), _MOST_SCRIPTS):
        message = (
            f"This script asks for {memory} MiB a node, which fits today. The largest node will have "
            f"{new} MiB, so sbatch will refuse it."
        )
        yield warning(ID, at, message, f"Ask for --mem={new} or less, or set the node set's realMemory.")
