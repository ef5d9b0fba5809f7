"""What a node says of its hardware, where Slurm starts all the same with something else."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from reconciler.checks.numbers import integer
from reconciler.checks.report import Problem, Report, quote, some_of
from reconciler.slurm import gres
from reconciler.slurm.conf import Directive

_COUNTS = ("CPUs", "Procs", "Boards", "Sockets", "SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore")
# In MiB. With less, slurmd and a few slurmstepd are killed for memory.
LEAST_FOR_SLURMD = 32
# In MiB, for a whole node.
TOO_LITTLE_FOR_JOBS = 32


class Layout(NamedTuple):
    sockets: int
    cores: int  # Of one socket.
    threads: int  # Of one core.


@dataclass(frozen=True, eq=False)
class Nodes:
    """Nodes that are alike: those of one NodeName line, or a node set's, as its slurmd registers them."""

    line: Directive
    names: Sequence[str]
    # What a NodeName line leaves out is 1. What a node set leaves out is the machine's, and so unknown.
    is_set: bool = False

    def number(self, key: str) -> int | None:
        text = self.line.option(key)
        return None if text is None else integer(text, "u64")

    @cached_property
    def layout(self) -> Layout | None:
        """Follows _parse_nodename in Slurm's read_config.c."""
        counts = {key: self.number(key) or 0 for key in _COUNTS if self.line.option(key) is not None}
        is_given = "CoresPerSocket" in counts and counts.keys() & {"Sockets", "SocketsPerBoard"}
        if not all(counts.values()) or (self.is_set and not is_given):  # A bad number has its own finding.
            return None
        cpus = counts.get("CPUs") or counts.get("Procs")
        boards, cores, threads = (
            counts.get(key, 1) for key in ("Boards", "CoresPerSocket", "ThreadsPerCore")
        )
        if "SocketsPerBoard" in counts:
            return Layout(boards * counts["SocketsPerBoard"], cores, threads)
        implied = cpus // (cores * threads) if cpus and not cpus % (cores * threads) else boards
        return Layout(counts.get("Sockets", implied), cores, threads)

    @cached_property
    def cpus(self) -> int | None:
        given = self.number("CPUs") or self.number("Procs")
        if not self.layout:
            return given
        sockets, cores, threads = self.layout
        return given if given in (sockets, sockets * cores) else sockets * cores * threads

    @cached_property
    def memory(self) -> int | None:
        """What its jobs can have, in MiB."""
        real = 1 if self.line.option("RealMemory") is None and not self.is_set else self.number("RealMemory")
        return real and memory_for_jobs(real, self.number("MemSpecLimit"))

    @cached_property
    def gres(self) -> dict[str, Counter[str]]:
        return gres.declared(self.line.option("Gres") or "")

    @property
    def is_running(self) -> bool:
        """Whether a slurmd is surely meant to register as one of these now."""
        return not self.is_set and not (self.line.option("State") or "").upper().startswith(
            ("FUTURE", "CLOUD")
        )


def memory_for_jobs(real: int, set_aside: int | None) -> int:
    """Slurm takes MemSpecLimit from RealMemory, but drops one that would leave nothing."""
    return real - set_aside if set_aside and set_aside < real else real


class Causes:
    """Gathers the nodes that have one fault, to report it once. `{nodes}` in a message stands for them."""

    def __init__(self) -> None:
        self._found: dict[Problem, tuple[Directive, set[str], list[str]]] = {}

    def add(self, at: Directive, nodes: Nodes, problem: Problem, names: Sequence[str] = ()) -> None:
        _, hosts, sets = self._found.setdefault(problem, (at, set(), []))
        if nodes.is_set and len(names) in (0, len(nodes.names)):
            sets.append(nodes.line.value)
        else:
            hosts.update(names or nodes.names)

    def found(self) -> Iterator[tuple[Directive, Problem]]:
        for problem, (at, hosts, sets) in self._found.items():
            whole = [f"node set {quote(','.join(dict.fromkeys(sets)))}"] if sets else []
            named = " and ".join([*whole, some_of(hosts)] if hosts else whole)
            yield at, problem._replace(message=problem.message.replace("{nodes}", named))

    def report(self, report: Report) -> None:
        for at, problem in self.found():
            report.add(at, problem)


def check_hardware(report: Report, all_nodes: Sequence[Nodes], gres_types: Sequence[str]) -> None:
    causes = Causes()
    for nodes in all_nodes:
        found = (_cpus(nodes), _cores_set_aside(nodes), _memory_set_aside(nodes), _gres(nodes, gres_types))
        for problem in filter(None, found):
            causes.add(nodes.line, nodes, problem)
    causes.report(report)


def check_gres_names(report: Report, all_nodes: Sequence[Nodes], types: Sequence[str]) -> None:
    causes = Causes()
    for nodes in all_nodes:
        for name in nodes.gres:
            if name[:1].isalpha() and name not in types:
                message = f"{quote(name)} is not among GresTypes, so no job can ask for it on {{nodes}}."
                fix = report.suggest(name, types, "Add it to GresTypes.")
                causes.add(nodes.line, nodes, Problem("no-effect", "warning", message, fix))
    causes.report(report)


def _gres(nodes: Nodes, gres_types: Sequence[str]) -> Problem | None:
    for name in (name for name in nodes.gres if name in gres_types):
        types = nodes.gres[name]
        if types[""] and len(types) > 1:
            cause = f"Gres has {quote(name)} both with a type and without"
            fix = "Give each a type, as in Gres=gpu:a100:2,gpu:t4:1."
        elif name in gres.SHARED and types.total() and "gpu" not in nodes.gres:
            cause = f"{name} is a share of a GPU, and Gres declares no gpu"
            fix = f"Declare both, as in Gres=gpu:2,{name}:200."
        else:
            continue
        message = f"slurmd will not start on {{nodes}}: {cause}."
        return Problem("conflicting-settings", "error" if nodes.is_running else "warning", message, fix)
    return None


def _cpus(nodes: Nodes) -> Problem | None:
    given = nodes.number("CPUs") or nodes.number("Procs")
    if not (given and nodes.layout) or given == nodes.cpus:
        return None
    sockets, cores, _ = nodes.layout
    message = (
        f"CPUs={given} is not the number of sockets ({sockets}), cores ({sockets * cores}) "
        f"or threads ({nodes.cpus}) of {{nodes}}, so Slurm takes {nodes.cpus}."
    )
    return Problem("conflicting-settings", "warning", message, "Copy the counts that `slurmd -C` prints.")


def _cores_set_aside(nodes: Nodes) -> Problem | None:
    count, listed = nodes.number("CoreSpecCount"), gres.numbers_in(nodes.line.option("CPUSpecList") or "")
    cores = nodes.layout.sockets * nodes.layout.cores if nodes.layout else nodes.cpus
    if count and listed:
        message = "Slurm ignores CoreSpecCount on {nodes}, since CPUSpecList is set."
        return Problem("no-effect", "warning", message, "Keep one of the two.")
    if count and cores and count >= cores:
        message = f"CoreSpecCount={count} would leave jobs no core on {{nodes}}, so Slurm sets aside 1."
        return Problem("conflicting-settings", "warning", message, f"Set aside fewer than {cores} cores.")
    if listed and nodes.cpus and max(each.stop for each in listed) > nodes.cpus:
        message = f"Slurm ignores CPUSpecList on {{nodes}}, where the last CPU is number {nodes.cpus - 1}."
        return Problem("no-effect", "warning", message, "Count the CPUs from 0.")
    return None


def _memory_set_aside(nodes: Nodes) -> Problem | None:
    kept = nodes.number("MemSpecLimit")
    if kept and nodes.memory and kept >= (real := nodes.number("RealMemory") or 1):
        message = (
            f"MemSpecLimit={kept} is not below the RealMemory of {{nodes}} ({real} MiB), "
            "so Slurm ignores it and keeps no memory for slurmd."
        )
        fix = "Set RealMemory to all the node's memory, and MemSpecLimit to the part that jobs can't have."
        return Problem("no-memory-for-daemons", "warning", message, fix)
    if kept and kept < LEAST_FOR_SLURMD:
        message = f"MemSpecLimit={kept} keeps only {kept} MiB for slurmd on {{nodes}}, too little to run in."
        return Problem("no-memory-for-daemons", "warning", message, "Give it in MiB, such as 2048 for 2 GiB.")
    return None
