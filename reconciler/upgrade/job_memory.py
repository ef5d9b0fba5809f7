"""How large a job fits on a node if it asks for no memory, and so gets Slurm's default.

The sums agree with what Slurm 26.05 takes and runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from reconciler.checks.hardware import memory_for_jobs
from reconciler.checks.numbers import integer
from reconciler.findings import Origin
from reconciler.render.node_sets import NodeSet, node_sets
from reconciler.render.partitions import Partition, partitions
from reconciler.render.quantity import MEBIBYTE, amount_of
from reconciler.render.settings import Setting, find, layered, settings_in, value_of
from reconciler.render.user_section import user_settings
from reconciler.spec.cluster import ClusterSpec


@dataclass(frozen=True)
class Room:
    """One node of a node set, as the jobs of one partition find it. Memory is in MiB."""

    # With no limit on CPUs, those that the pod requests: the machine has at least as many.
    cpus: int | None
    # RealMemory, less MemSpecLimit.
    memory: int
    # RealMemory is the machine's, which the values don't give. `memory` is then the pod's limit.
    is_guess: bool
    # The default, which is for each CPU unless `is_per_node`. With 0, a job takes all of the node's memory.
    default: int
    is_per_node: bool
    # Whether Slurm keeps jobs waiting for memory.
    is_counted: bool
    cpus_per_gpu: int
    # The user's line that sets the default, and the one that sizes the node.
    default_at: Origin | None
    size_at: Origin

    @property
    def key(self) -> str:
        return "DefMemPerNode" if self.is_per_node else "DefMemPerCPU"

    @property
    def widest(self) -> int | None:
        """The most CPUs that one such job can have here. None if only the machine's count bounds it.

        Slurm refuses a job that is larger than the node even where it does not count memory.
        """
        if self.is_per_node and self.default > self.memory:
            return 0
        if self.is_per_node or not self.default:
            return self.cpus
        return min(self.memory // self.default, self.cpus or self.memory)

    @property
    def at_once(self) -> int | None:
        """How many such jobs of one CPU run here together."""
        if not self.is_counted and self.widest != 0:
            return self.cpus
        return min(self.memory // (self.default or self.memory), self.cpus or self.memory)


def slurm_settings(spec: ClusterSpec) -> list[Setting]:
    """slurm.conf's, with SUNK's own defaults rather than a target's."""
    return layered(settings_in(spec.values.get("slurmConfig"), []), user_settings(spec))


def counts_memory(spec: ClusterSpec) -> bool:
    """Slurm's own default, for a key that is not there, is CR_Core_Memory."""
    return "memory" in (value_of(slurm_settings(spec), "SelectTypeParameters").lower() or "memory")


def rooms(spec: ClusterSpec) -> dict[tuple[str, str], Room]:
    """By partition and node set, for the sets whose memory the values tell."""
    sets, overall, is_counted = node_sets(spec)[0], slurm_settings(spec), counts_memory(spec)
    found = {}
    for partition in partitions(spec, sets)[0]:
        own = list(partition.settings)
        default = _default_in(own) or _default_in(overall) or Setting("DefMemPerCPU", "0")
        counted = value_of(own, "SelectTypeParameters").lower()
        for each in sets_in(partition, sets):
            limit = each.values.at("resources.limits.memory")
            real = each.real_memory or (amount_of(limit) or 0) // MEBIBYTE
            memory = memory_for_jobs(real, each.memory_set_aside)
            if memory > 0 and each.replicas != 0:
                found[partition.name, each.name] = Room(
                    cpus=each.cpus or int(amount_of(each.values.at("resources.requests.cpu")) or 0) or None,
                    memory=memory,
                    is_guess=not each.real_memory,
                    default=_number(default.value),
                    is_per_node=default.name == "defmempernode",
                    is_counted="memory" in counted if counted else is_counted,
                    cpus_per_gpu=_number(value_of([*overall, *own], "DefCpuPerGPU")) if each.gres else 0,
                    default_at=default.origin,
                    size_at=limit.origin or each.origin,
                )
    return found


def _default_in(settings: list[Setting]) -> Setting | None:
    """Of the two keys, Slurm takes DefMemPerNode if both are there."""
    both = (find(settings, key) for key in ("DefMemPerNode", "DefMemPerCPU"))
    return next((each for each in both if each and _number(each.value)), None)


def _number(text: str) -> int:
    return integer(text, "u32") or 0


def sets_in(partition: Partition, sets: list[NodeSet]) -> Iterator[NodeSet]:
    named = value_of(partition.settings, "Nodes").split(",")
    return (each for each in sets if {"ALL", each.name} & {*named} or partition.feature in each.features)
