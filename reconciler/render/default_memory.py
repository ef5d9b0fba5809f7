"""The memory of a job that asks for none. Slurm refuses the job if no node has that much."""

import re
from collections.abc import Sequence
from dataclasses import replace

from reconciler.findings import Finding, warning
from reconciler.render.node_sets import NodeSet
from reconciler.render.partitions import Partition
from reconciler.render.settings import Setting, find, layered, value_of
from reconciler.render.user_section import user_settings
from reconciler.spec.cluster import ClusterSpec


def with_fitting_memory(spec: ClusterSpec, settings: list[Setting], sets: Sequence[NodeSet]) -> list[Setting]:
    """Where no node has SUNK's default memory for even one CPU, no job could start without `--mem`."""
    default = find(settings, "DefMemPerCPU")
    if default is None or default.origin:
        return settings
    if find([*settings, *user_settings(spec)], "DefMemPerNode"):  # Slurm takes only one of the two.
        return layered(settings, [replace(default, value="")])
    if not sets or any(each.real_memory is None or each.real_memory >= int(default.value) for each in sets):
        return settings
    # With no default at all, a job gets all of its node's memory, which always fits.
    share = min(each.real_memory // each.cpus if each.real_memory and each.cpus else 0 for each in sets)
    return layered(settings, [replace(default, value=str(share or ""))])


def default_memory_findings(
    partitions: Sequence[Partition], sets: Sequence[NodeSet], settings: Sequence[Setting]
) -> list[Finding]:
    findings = []
    for partition in partitions:
        default = _default_in(partition.settings) or _default_in(settings)
        members = _members(partition, sets)
        sizes = [each.real_memory for each in members if each.real_memory]
        if default and sizes and len(sizes) == len(members) and max(sizes) < int(default.value):
            message = (
                f"Partition {partition.name} will refuse every job without --mem: "
                f"{default.key} is {default.value} MiB, and its largest node has {max(sizes)}."
            )
            fix = f"Set {default.key} to {max(sizes)} or less, for the partition or in slurmConfig."
            at = default.origin or partition.origin or members[0].origin
            findings.append(warning("default-memory-too-large", at, message, fix))
    return findings


def _default_in(settings: Sequence[Setting]) -> Setting | None:
    found = find(settings, "DefMemPerCPU") or find(settings, "DefMemPerNode")
    return found if found and re.fullmatch("[0-9]{1,15}", found.value) else None


def _members(partition: Partition, sets: Sequence[NodeSet]) -> list[NodeSet]:
    """Empty where the partition also names something other than node sets."""
    if partition.feature:
        return [each for each in sets if partition.feature in each.features]
    names = set(value_of(partition.settings, "Nodes").split(","))
    members = [each for each in sets if each.name in names]
    return list(sets) if "ALL" in names else members if len(members) == len(names) else []
