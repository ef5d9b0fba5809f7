"""Partitions as data: one for each node set, those that the values name, and `all`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import inf

from reconciler.checks.files import check_files
from reconciler.checks.numbers import integer
from reconciler.checks.values import TRUE
from reconciler.findings import Finding, Origin, error, errors_in, warning
from reconciler.render.capacity import unreserved_memory
from reconciler.render.node_sets import FEATURE, NodeSet
from reconciler.render.settings import (
    Setting,
    conf_line,
    find,
    in_order,
    layered,
    settings_in,
    text_of,
    value_of,
)
from reconciler.render.user_section import user_directives
from reconciler.slurm.conf import effective_of
from reconciler.slurm.files import SlurmFile
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_NAME = re.compile(r"\w[\w.+-]*", re.ASCII)
# These would be the same for every partition that shares them.
_NOT_SHARED = ("partitionname", "nodeset", "nodes", "default")


@dataclass(frozen=True)
class Partition:
    name: str
    origin: Origin | None
    # Nodes first, then by name.
    settings: tuple[Setting, ...]
    # For a partition that was made for a node set, the set's name.
    node_set: str | None = None
    # A feature that selects its nodes and is no node set's name, so that it needs a NodeSet line.
    feature: str | None = None

    def lines(self) -> list[tuple[str, Origin | None]]:
        lines = [conf_line(Setting("PartitionName", self.name), *self.settings)]
        if self.feature:
            lines.insert(
                0, conf_line(Setting("NodeSet", _feature_set(self.name)), Setting("Feature", self.feature))
            )
        return [(line, self.origin) for line in lines]


def partitions(spec: ClusterSpec, sets: Sequence[NodeSet]) -> tuple[list[Partition], list[Finding]]:
    """Sorted by name."""
    findings: list[Finding] = []
    named = dict(spec.values.get("partitions").entries)
    auto = named.pop("auto", Value())
    base = _shared(spec.values.at("compute.partitionBaseConfig"), findings)
    auto_config = _shared(auto.get("config"), findings)
    in_user_section = effective_of(user_directives(spec)).partitions

    made = {
        each.name: _automatic(spec, each, base, auto_config, findings)
        for each in sets
        if auto.get("enabled").data is not False and each.values.get("createPartition").data is not False
    }
    everything = named.pop("all", Value())
    # The user section may bring an `all` of its own, and two would be fatal.
    if everything.origin or "all" not in in_user_section:
        named["all"] = replace(everything, data=everything.entries)
    for name, value in named.items():
        if value.get("enabled").data is False:
            made.pop(name, None)
        elif not value.is_null and _is_well_named(name, value.origin or spec.origin, findings):
            below = made.get(name) or Partition(name, None, tuple(base))
            made[name] = _explicit(below, value, sets, findings)

    if not made and not in_user_section:
        at = everything.get("enabled").origin or spec.origin
        message = "With `all` disabled there is no partition left, so no job could be submitted."
        findings.append(error("no-partition", at, message, "Enable `all` or another partition."))
    has_default = any((line.option("Default") or "").lower() in TRUE for line in in_user_section.values())
    ordered = [_ordered(_blamed(spec, partition, sets)) for _, partition in sorted(made.items())]
    return _with_default(ordered, has_default), findings


def _shared(config: Value, findings: list[Finding]) -> list[Setting]:
    settings = settings_in(config, findings)
    for setting in settings:
        if setting.name in _NOT_SHARED and setting.origin:
            message = f"{setting.key} can't be set here, where it would apply to several partitions."
            fix = "Set it under partitions.NAME.config."
            findings.append(error("owned-key", setting.origin, message, fix))
    return [setting for setting in settings if setting.name not in _NOT_SHARED]


def _automatic(
    spec: ClusterSpec, node_set: NodeSet, base: list[Setting], auto: list[Setting], findings: list[Finding]
) -> Partition:
    own = _config(node_set.values.get("partitionConfig"), findings)
    settings = layered([Setting("Nodes", node_set.name)], base, auto, own)
    if not any(setting.name in ("defmempercpu", "defmempernode") for setting in (*base, *auto, *own)):
        settings += _memory_per_cpu(spec, node_set, findings)
    return Partition(node_set.name, node_set.origin, tuple(settings), node_set.name)


def _memory_per_cpu(spec: ClusterSpec, node_set: NodeSet, findings: list[Finding]) -> list[Setting]:
    memory = node_set.job_memory
    if memory is None and not spec.sunk_version.memory_from_limit:
        memory = unreserved_memory(spec, node_set.values)
    if memory is None or node_set.cpus is None:
        return []
    if memory < node_set.cpus:
        message = (
            f"Node set {node_set.name} has under 1 MiB for each CPU, so its partition gets no DefMemPerCPU."
        )
        fix = "Lower compute.reservedMemory, or set partitionConfig.DefMemPerCPU."
        at = node_set.values.at("resources.limits.memory").origin or node_set.origin
        findings.append(warning("no-memory-per-cpu", at, message, fix))
        return []
    return [Setting("DefMemPerCPU", str(memory // node_set.cpus))]


def _explicit(below: Partition, value: Value, sets: Sequence[NodeSet], findings: list[Finding]) -> Partition:
    name, config = below.name, _config(value.get("config"), findings)
    selected, feature = [], text_of(value.get("feature"))
    at = value.get("feature").origin
    if feature and at:
        nodes = find(config, "Nodes")
        if not FEATURE.fullmatch(feature):
            findings.append(
                error("bad-feature", at, f"{feature!r} can't be a Slurm feature.", "Name one feature.")
            )
            feature = ""
        elif nodes and nodes.origin:
            message = f"Partition {name} selects its nodes twice: by feature, and with Nodes."
            findings.append(error("partition-nodes-twice", at, message, "Keep one of the two."))
        elif not any(feature in each.features for each in sets):
            message = f"No node set has the feature {feature}, so partition {name} has no nodes."
            findings.append(
                warning("partition-without-nodes", at, message, "Add it to a set's staticFeatures.")
            )
    is_set = any(each.name == feature for each in sets)
    if feature:
        selected = [Setting("Nodes", feature if is_set else _feature_set(name), at)]
    settings = layered([Setting("Nodes", "ALL" if name == "all" else "")], below.settings, config, selected)
    if not find(settings, "Nodes") and value.origin:
        fix = "Give it a feature, or config.Nodes."
        findings.append(
            warning("partition-without-nodes", value.origin, f"Partition {name} has no nodes.", fix)
        )
    origin = value.origin or below.origin
    return replace(
        below, origin=origin, settings=tuple(settings), feature=None if is_set else feature or None
    )


def _config(config: Value, findings: list[Finding]) -> list[Setting]:
    settings = []
    for setting in settings_in(config, findings):
        if setting.name == "partitionname" and setting.origin:
            message = "A partition's name is its key, so its config can't hold PartitionName."
            findings.append(error("owned-key", setting.origin, message, "Remove it."))
        else:
            # Slurm names node sets in Nodes.
            settings.append(replace(setting, key="Nodes") if setting.name == "nodeset" else setting)
    return settings


def _is_well_named(name: str, at: Origin, findings: list[Finding]) -> bool:
    if _NAME.fullmatch(name) and name.lower() != "default":
        return True
    fix = "Use letters, digits and _ . + -, and not the word DEFAULT."
    findings.append(error("bad-partition-name", at, f"{name!r} can't be the name of a partition.", fix))
    return False


def _blamed(spec: ClusterSpec, partition: Partition, sets: Sequence[NodeSet]) -> Partition:
    """Many lines of values make one of slurm.conf, whose one origin is the likeliest to be at fault."""
    known = {"ALL", _feature_set(partition.name), *(each.name for each in sets)}
    least_memory = min((each.job_memory for each in sets if each.job_memory), default=inf)

    def suspicion(setting: Setting) -> int:
        if setting.name == "nodes" and not known.issuperset(setting.value.split(",")):
            return 2
        if setting.name.startswith("defmemper") and (integer(setting.value, "u64") or 0) > least_memory:
            return 1
        return _suspicion(conf_line(Setting("PartitionName", "p"), setting), spec.slurm)

    suspect = max((setting for setting in partition.settings if setting.origin), key=suspicion, default=None)
    return replace(partition, origin=suspect.origin) if suspect and suspicion(suspect) else partition


@lru_cache(maxsize=1024)  # Partitions share most of their settings.
def _suspicion(line: str, release: str) -> int:
    findings = check_files({"slurm.conf": SlurmFile(line)}, release, Origin("slurm.conf"))
    return 3 if errors_in(findings) else 1 if findings else 0


def _feature_set(partition: str) -> str:
    # No node set's name has an underscore.
    return f"{partition}_nodes"


def _ordered(partition: Partition) -> Partition:
    """Also drops a `Default` that the user did not write: `_with_default` decides that."""
    kept = [
        setting for setting in in_order(partition.settings) if setting.origin or setting.name != "default"
    ]
    return replace(partition, settings=tuple(sorted(kept, key=lambda setting: setting.name != "nodes")))


def _with_default(made: list[Partition], has_default: bool) -> list[Partition]:
    if has_default or any(value_of(each.settings, "Default").lower() in TRUE for each in made):
        return made
    return [
        replace(each, settings=(*each.settings[:1], Setting("Default", "YES"), *each.settings[1:]))
        if each.name == "all" and not find(each.settings, "Default")
        else each
        for each in made
    ]
