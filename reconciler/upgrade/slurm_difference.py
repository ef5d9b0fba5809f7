"""Slurm's files under two releases, key by key, with SUNK's own defaults rather than a target's."""

from collections.abc import Iterator

from reconciler.render.node_sets import node_sets
from reconciler.render.partitions import partitions
from reconciler.render.settings import Setting, layered, settings_in
from reconciler.render.user_section import user_settings
from reconciler.spec.cluster import ClusterSpec
from reconciler.upgrade.results import Difference

UNSET = "not set"
# 7.x spells out these defaults of Slurm's, and 8.x leaves them unsaid.
SLURMS_OWN = ("MaxTime=INFINITE", "State=UP")


def slurm_differences(before: ClusterSpec, after: ClusterSpec) -> Iterator[Difference]:
    # Both sides have the same files, so only a default can differ, and no password is shown.
    old, new = _settings(before), _settings(after)
    for subject in old | new:
        yield Difference("Slurm files", subject, old.get(subject, UNSET), new.get(subject, UNSET))


def _settings(spec: ClusterSpec) -> dict[str, str]:
    def section(path: str) -> list[Setting]:
        return settings_in(spec.values.at(path), [])

    groups = {
        "slurm.conf": layered(section("slurmConfig"), user_settings(spec)),
        "cgroup.conf": [] if "cgroup.conf" in spec.files else section("slurmConfig.cgroupConfig"),
        "slurmdbd.conf": section("accounting.config") if spec.values.at("accounting.enabled").data else [],
    }
    for partition in partitions(spec, node_sets(spec)[0])[0]:
        telling = [each for each in partition.settings if each.word not in SLURMS_OWN]
        groups[f"slurm.conf, partition {partition.name}"] = telling
    return {f"{group}: {each.key}": each.value for group, settings in groups.items() for each in settings}
