"""Memory settings with which Slurm starts, and then refuses or kills ordinary jobs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from reconciler.checks.hardware import TOO_LITTLE_FOR_JOBS, Causes, Nodes
from reconciler.checks.numbers import integer
from reconciler.checks.report import Problem, Report, blame, quote, some_of
from reconciler.checks.settings import counts_memory
from reconciler.findings import counted
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive, Effective

_NO_LIMIT = 2**63
# In MiB. No machine is built so, and 2 to 16 GiB for a CPU, written as if in GiB, comes to this.
_TOO_LITTLE_PER_CPU = 16
# The line to blame, why, and the fix.
_Cause = tuple[Directive, str, str]


class _Amount(NamedTuple):
    """A default or a limit, as it holds for one partition."""

    key: str
    mebibytes: int
    line: Directive

    def __str__(self) -> str:
        return f"{self.key}={self.mebibytes}"


def check_memory(report: Report, conf: Effective, all_nodes: Sequence[Nodes]) -> None:
    """Without node sets among `all_nodes`, the cluster may have dynamic nodes of any size too."""
    members = _Members(conf, all_nodes)
    found: dict[tuple[Directive | None, Problem], list[Directive]] = {}
    for partition in conf.partitions.values():
        for line, problem in _of_partition(conf, partition, members.of(partition)):
            found.setdefault((line if line is not partition else None, problem), []).append(partition)
    for (setting, problem), partitions in found.items():
        names = quote(",".join(each.value for each in partitions))
        named = f"Partitions {names}" if len(partitions) > 1 else f"Partition {names}"
        report.add(blame(setting, *partitions), problem._replace(message=f"{named} {problem.message}"))
    if counts_memory(conf):
        _check_memory_per_cpu(report, all_nodes)
    unset = [each for each in all_nodes if _lacks_real_memory(each)]
    matters = conf.get("SelectTypeParameters") and counts_memory(conf)
    if unset and (matters or any(_amount(conf, each, "DefMem") for each in conf.partitions.values())):
        names = some_of({name for each in unset for name in each.names})
        message = (
            f"There is no RealMemory for {names}, so Slurm takes it for 1 MiB. "
            "No job that needs more, by --mem or by a default such as DefMemPerCPU, can run there."
        )
        report.warning(
            "no-real-memory", unset[0].line, message, "Add the RealMemory that `slurmd -C` prints."
        )


def _check_memory_per_cpu(report: Report, all_nodes: Sequence[Nodes]) -> None:
    """One finding, with the first one's numbers, since a file that has this slip has it on every line."""
    causes, problem = Causes(), None
    for each in all_nodes:
        real, cpus = each.number("RealMemory"), each.cpus
        # Rendering says it of a set that has next to nothing, at the very line.
        if (
            not (real and cpus)
            or real > cpus * _TOO_LITTLE_PER_CPU
            or (each.is_set and real <= TOO_LITTLE_FOR_JOBS)
        ):
            continue
        message = (
            f"Hardly any job fits on {{nodes}}: RealMemory is in MiB, and {real} MiB "
            f"is very little for {counted(cpus, 'CPU')}."
        )
        fix = f"For {real} GiB, write {real * 1024}. `slurmd -C` prints a machine's RealMemory."
        problem = problem or Problem("memory-without-unit", "warning", message, fix)
        causes.add(each.line, each, problem)
    causes.report(report)


def _lacks_real_memory(nodes: Nodes) -> bool:
    return nodes.is_running and nodes.line.option("RealMemory") is None


def _amount(conf: Effective, partition: Directive, prefix: str) -> _Amount | None:
    """A partition's own wins over the cluster's unless it is 0, and one for a node over one for a CPU."""
    keys = (f"{prefix}PerNode", f"{prefix}PerCPU")
    own = [(key, text, partition) for key in keys if (text := partition.option(key))]
    shared = [(key, line.value, line) for key in keys if (line := conf.get(key))]
    for key, text, line in (*own[:1], *shared[:1]):
        if (number := integer(text, "u64")) != 0:
            return _Amount(key, number, line) if number else None
    return None


def _of_partition(
    conf: Effective, partition: Directive, members: Sequence[Nodes]
) -> Iterator[tuple[Directive, Problem]]:
    default, most = _amount(conf, partition, "DefMem"), _amount(conf, partition, "MaxMem")
    is_known = all(each.memory for each in members) and not all(map(_lacks_real_memory, members))
    members = members if is_known else []
    found = _never_starts(conf, default, most, members) or _never_fits(conf, partition, default, members)
    if found:
        line, cause, fix = found
        message = f"can run no job without --mem: {cause}."
        yield line, Problem("default-memory-too-large", "warning", message, fix)
    own = partition.option("DefMemPerGPU")
    per_gpu = integer(own or conf.value("DefMemPerGPU", "0"), "u64") or 0
    largest = max((each.memory or 0 for each in members if "gpu" in each.gres), default=0)
    if 0 < largest < per_gpu < _NO_LIMIT and counts_memory(conf):
        message = (
            f"can run no GPU job without --mem: DefMemPerGPU={per_gpu}, "
            f"and jobs can have only {largest} MiB of a node."
        )
        problem = Problem("default-memory-too-large", "warning", message, "Give one GPU's share, in MiB.")
        yield blame(None if own else conf.get("DefMemPerGPU"), partition), problem


def _never_starts(
    conf: Effective, default: _Amount | None, most: _Amount | None, members: Sequence[Nodes]
) -> _Cause | None:
    """The default, against the limit."""
    if default and default.mebibytes >= _NO_LIMIT:
        cause = f"Slurm takes {default.key}=UNLIMITED for more memory than any node has"
        return default.line, cause, "Remove it, or give a number of MiB."
    if not most:
        return None
    is_per_node, fix = most.key == "MaxMemPerNode", "Lower the default, or raise the limit."
    if default and is_per_node and default.mebibytes > most.mebibytes:
        return _narrower(default, most), f"{default} is above {most}", fix
    if not members:
        return None
    if default and all(each.cpus and each.cpus * most.mebibytes < default.mebibytes for each in members):
        cause = f"with {most}, {default} takes more CPUs than a node has"
        return _narrower(default, most), cause, fix
    if not default and is_per_node and all((each.memory or 0) > most.mebibytes for each in members):
        cause = f"with no default, such a job asks for all of a node's memory, which is above {most}"
        return most.line, cause, "Set DefMemPerCPU or DefMemPerNode."
    return None


def _narrower(default: _Amount, most: _Amount) -> Directive:
    """The line to blame: a partition's, if either is on one."""
    return blame(*sorted((most.line, default.line), key=lambda line: line.key.lower() != "partitionname"))


def _never_fits(
    conf: Effective, partition: Directive, default: _Amount | None, members: Sequence[Nodes]
) -> _Cause | None:
    """The default, against the nodes."""
    if not (default and members):
        return None
    per_cpu = default.key == "DefMemPerCPU"
    sizes = [(each.memory or 0, _least_cpus(conf, partition, each) if per_cpu else 1) for each in members]
    memory, cpus = max(sizes, key=lambda size: size[0] // size[1])
    if default.mebibytes * cpus <= memory:
        return None
    each_job = f", the smallest job gets {cpus} CPUs" if cpus > 1 else ""
    cause = f"{default}{each_job}, and jobs can have only {memory} MiB of a node"
    return (
        default.line,
        cause,
        f"Set {default.key} to {memory // cpus} or less, for the partition or for the cluster.",
    )


def _least_cpus(conf: Effective, partition: Directive, nodes: Nodes) -> int:
    """How many times DefMemPerCPU a job of one task is charged."""
    unit = (
        partition.option("SelectTypeParameters") or conf.value("SelectTypeParameters", "CR_Core_Memory")
    ).lower()
    if not counts_memory(conf):
        return 1
    if (
        conf.value("SelectType") == "select/linear"
        or (partition.option("OverSubscribe") or "").upper() == "EXCLUSIVE"
    ):
        is_plain = not (nodes.line.option("CoreSpecCount") or nodes.line.option("CPUSpecList"))
        return (is_plain and nodes.cpus) or 1
    if not (nodes.layout and nodes.cpus) or "cr_cpu" in unit:
        return 1
    return max(1, nodes.cpus // (nodes.layout.sockets * (1 if "cr_socket" in unit else nodes.layout.cores)))


class _Members:
    """Finds a partition's nodes, through node sets and their features."""

    def __init__(self, conf: Effective, all_nodes: Sequence[Nodes]) -> None:
        self._node_sets = conf.node_sets
        self._by_name = {name: [each] for each in all_nodes if not each.is_set for name in each.names}
        self._by_feature: dict[str, list[Nodes]] = {}
        for each in all_nodes:
            for feature in (each.line.option("Feature") or each.line.option("Features") or "").split(","):
                self._by_feature.setdefault(feature, []).append(each)
        self._has_others = bool(conf.get("MaxNodeCount")) and not any(each.is_set for each in all_nodes)
        self._known = {"ALL": [] if self._has_others else _unlike(all_nodes)}

    def of(self, line: Directive) -> list[Nodes]:
        """A few of each kind. Empty if the line names any that we don't know."""
        text = line.option("Nodes") or ""
        text = "ALL" if text.upper() == "ALL" else text
        if text not in self._known:
            self._known[text] = []  # Also ends a loop of node sets.
            with suppress(hostlist.HostlistError):
                parts = [self._named(name) for name in hostlist.expand(text)]
                self._known[text] = _unlike([each for part in parts for each in part]) if all(parts) else []
        return self._known[text]

    def _named(self, name: str) -> list[Nodes]:
        if line := self._node_sets.get(name):
            feature = line.option("Feature")
            if feature and self._has_others:
                return []
            listed = (
                [] if self._node_sets.keys() & hostlist.split(line.option("Nodes") or "") else self.of(line)
            )
            return [*(self._by_feature.get(feature, []) if feature else []), *listed]
        return self._by_name.get(name, [])


def _unlike(all_nodes: Sequence[Nodes]) -> list[Nodes]:
    """Of those that differ only in memory, no rule needs more than the smallest and the largest."""
    alike: dict[object, list[Nodes]] = {}
    for each in dict.fromkeys(all_nodes):
        alike.setdefault((each.cpus, each.layout, "gpu" in each.gres), []).append(each)
    ends = (end(some, key=lambda each: each.memory or 0) for some in alike.values() for end in (min, max))
    return [*dict.fromkeys(ends)]
