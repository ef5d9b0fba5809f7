"""What a job that has yet to start would be charged for, which may be more than the queue shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from reconciler.checks.numbers import integer
from reconciler.guards.holders import amounts
from reconciler.slurm import conf
from reconciler.slurm.node import Node
from reconciler.slurm.queue import Job

_Size = dict[str, float]


@dataclass(frozen=True)
class Charges:
    config: conf.Effective
    nodes: Sequence[Node]

    def of_a_plain_job(self, partition: str) -> str:
        """One CPU. With no default memory it takes all of a node's, if Slurm shares memory out."""
        whole = self._extremes.get(partition, ({}, {}))[0].get("mem", 0)
        is_shared_out = "memory" in self.config.value("SelectTypeParameters").lower()
        return f"cpu=1,mem={max(self._default_memory(partition)) or whole * is_shared_out:.0f},node=1"

    def as_placed(self, job: Job, partition: str) -> Job:
        """It needs enough of the largest nodes. One that takes whole nodes is charged for the smallest."""
        asked, (smallest, largest) = amounts(job.tres), self._extremes.get(partition, ({}, {}))
        counted = [
            name for name, each in largest.items() if each and (name == "cpu" or name.startswith("gres/"))
        ]
        size = dict(asked)
        size["node"] = max(
            [size.get("node", 1), *(math.ceil(size.get(name, 0) / largest[name]) for name in counted)]
        )
        for name in counted if job.takes_whole_nodes else ():
            size[name] = max(size.get(name, 0), smallest[name] * size["node"])
        if unit := self._memory_goes_by(job, asked, partition):
            size["mem"] *= size[unit] / asked[unit]
        return replace(job, tres=",".join(f"{name}={each:.0f}" for name, each in size.items()))

    def _memory_goes_by(self, job: Job, asked: _Size, partition: str) -> str:
        """squeue does not say. Where both fit, it is by CPU only if the amount is the default for one."""
        each = amounts(f"mem={job.min_memory}").get("mem", 0)
        fitting = [
            unit
            for unit in ("node", "cpu")
            if each and math.isclose(each * asked.get(unit, 0), asked.get("mem", -1), rel_tol=0.01)
        ]
        if "cpu" in fitting and each == self._default_memory(partition)[0]:
            return "cpu"
        return next(iter(fitting), "")

    def _default_memory(self, partition: str) -> tuple[int, int]:
        """MiB for a CPU, and for a node. A partition that sets either has no use for the cluster's."""
        keys, line = ("DefMemPerCPU", "DefMemPerNode"), self.config.partitions.get(partition)
        own = [integer((line and line.option(key)) or "0") or 0 for key in keys]
        per_cpu, per_node = own if any(own) else (integer(self.config.value(key, "0")) or 0 for key in keys)
        return per_cpu, per_node

    @cached_property
    def _extremes(self) -> dict[str, tuple[_Size, _Size]]:
        """By partition: the least and the most of each resource that any of its nodes has."""
        kinds: dict[str, set[str]] = {}
        for node in self.nodes:
            for partition in node.partitions:
                kinds.setdefault(partition, set()).add(node.fields.get("CfgTRES", ""))
        found = {}
        for partition, texts in kinds.items():
            sizes = [*map(amounts, texts)]
            each = {name: [size.get(name, 0) for size in sizes] for one in sizes for name in one}
            found[partition] = (
                {name: min(each[name]) for name in each},
                {name: max(each[name]) for name in each},
            )
        return found
