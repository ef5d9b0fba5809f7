"""The memory of a job that asks for none. Slurm refuses the job if no node has that much."""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.render.node_sets import NodeSet
from reconciler.render.settings import Setting, find, layered
from reconciler.render.user_section import user_settings
from reconciler.spec.cluster import ClusterSpec


def with_fitting_memory(spec: ClusterSpec, settings: list[Setting], sets: Sequence[NodeSet]) -> list[Setting]:
    """Where no node has SUNK's default memory for even one CPU, no job could start without `--mem`."""
    default = find(settings, "DefMemPerCPU")
    if default is None or default.origin:
        return settings
    if find([*settings, *user_settings(spec)], "DefMemPerNode"):  # Slurm takes only one of the two.
        return layered(settings, [replace(default, value="")])
    if not sets or any(each.job_memory is None or each.job_memory >= int(default.value) for each in sets):
        return settings
    # With no default at all, a job gets all of its node's memory, which always fits.
    share = min(each.job_memory // each.cpus if each.job_memory and each.cpus else 0 for each in sets)
    return layered(settings, [replace(default, value=str(share or ""))])
