"""What a spec says about a generated topology: which labels to read, and which file to make of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from reconciler.findings import Finding, Origin, did_you_mean, error, warning
from reconciler.render.settings import Setting, find, layered
from reconciler.render.stock import slurm_config
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.settings import DNS_LABEL
from reconciler.spec.value import Value

CONF, YAML = "topology.conf", "topology.yaml"
# slurmctld gives up on a tree of more than about 20 levels.
MAX_LABELS = 16


class Place(NamedTuple):
    """Where a node is: a value for each of a plan's labels, and its NVLink domain. Any may be empty."""

    path: tuple[str, ...] = ()
    domain: str = ""


NOWHERE = Place()


@dataclass(frozen=True, kw_only=True)
class Plan:
    # From the top of the tree down to the leaf.
    labels: tuple[str, ...]
    block_label: str = ""
    # The cluster's default topology: tree, block or flat.
    default: str = "tree"
    as_yaml: bool = True
    # Before SUNK 8.2, a leaf is named after its fabric and itself alone.
    short_leaf_names: bool = False
    # Where slurm.conf is an operator's, its TopologyPlugin line stays beside a topology.yaml.
    keeps_plugin: bool = False

    def place(self, labels: Mapping[str, str]) -> Place:
        """A node needs the leaf's label to be in the tree. A level above that it may skip."""
        path = tuple(labels.get(label, "") for label in self.labels)
        domain = labels.get(self.block_label, "") if self.as_yaml else ""
        return Place(path if path and path[-1] else (), domain)


PRESETS = {
    "coreweave": (
        tuple(f"ib.coreweave.cloud/{level}" for level in ("fabric", "superpod", "leafgroup")),
        "ds.coreweave.com/nvlink.domain",
    ),
    "topograph": (
        tuple(f"fabric.topograph.run/tier-{tier}" for tier in reversed(range(8))),
        "accelerator.topograph.run/domain",
    ),
    "crusoe": (("crusoe.ai/ib.partition.id", "crusoe.ai/pod.id"), ""),
}
_KEYS = ("preset", "labels", "blockLabel")
# The generated topology that each TopologyPlugin makes the default.
CHOSEN_BY = {
    "topology/tree": "tree",
    "topology/block": "block",
    **dict.fromkeys(("topology/flat", "topology/none", "topology/default", ""), "flat"),
}
_LABEL_KEY = re.compile(rf"({DNS_LABEL}(\.{DNS_LABEL})*/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", re.ASCII)
_LONGEST_KEY = 253 + 1 + 63


def plan_of(spec: ClusterSpec, plugin: Setting | None = None) -> tuple[Plan | None, list[Finding]]:
    """None where nothing is generated. `plugin` is the TopologyPlugin, if SUNK's values don't decide it."""
    findings: list[Finding] = []
    settings = spec.settings.get("topology")
    labels, block_label = _labels(settings, spec.origin, findings)
    if why := _why_off(spec):
        if settings.entries:
            message = f"No topology is generated, since {why}."
            findings.append(warning("no-effect", settings.origin or spec.origin, message, "Remove topology."))
        return None, findings
    plan = Plan(
        labels=labels,
        block_label=block_label,
        default=_default(spec, plugin or find(layered(slurm_config(spec, [])), "TopologyPlugin"), findings),
        as_yaml=spec.slurm >= "25.05",
        short_leaf_names=spec.sunk_version.short_leaf_names and labels == PRESETS["coreweave"][0],
    )
    return plan if plan.as_yaml or plan.default == "tree" else None, findings


def etc_config_maps(spec: ClusterSpec) -> list[Value]:
    """The names of the ConfigMaps that may hold the user's own topology, unless files/ does."""
    setting = spec.values.at("controller.etcConfigMap")
    if YAML in spec.files or CONF in spec.files:
        return []
    return [name for name in setting.elements or [setting] if name.text]


def _why_off(spec: ClusterSpec) -> str:
    if own := [name for name in (YAML, CONF) if name in spec.files]:
        return f"there is a files/{own[0]}"
    return "compute.generateTopology is false" * (spec.values.at("compute.generateTopology").data is False)


def _default(spec: ClusterSpec, plugin: Setting | None, findings: list[Finding]) -> str:
    value, at = (plugin.value, plugin.origin or spec.origin) if plugin else ("", spec.origin)
    if value not in CHOSEN_BY:
        message = f"TopologyPlugin is {value[:60]!r}, which is none of the generated topologies."
        fix = "Use topology/tree, topology/block or topology/flat, or add a files/topology.yaml of your own."
        findings.append(error("bad-topology-plugin", at, message, fix))
    elif value == "topology/block" and spec.slurm < "25.05":
        message = f"Slurm {spec.slurm} can't start while a block lacks a node, and workers come and go."
        fix = "Use topology/tree, or Slurm 25.05 or later."
        findings.append(error("topology-block-unsupported", at, message, fix))
    return CHOSEN_BY.get(value, "flat")


def _labels(settings: Value, fallback: Origin, findings: list[Finding]) -> tuple[tuple[str, ...], str]:
    def refuse(value: Value, message: str, fix: str) -> None:
        findings.append(error("bad-setting", value.origin or fallback, message, fix))

    for key, value in settings.entries.items():
        if key not in _KEYS:
            fix = did_you_mean(key, _KEYS, f"Its keys are {', '.join(_KEYS)}.")
            findings.append(
                warning("unknown-key", value.origin or fallback, f"topology has no {key[:40]!r}.", fix)
            )
    preset, listed, block = map(settings.get, _KEYS)
    if not preset.is_null and preset.text not in PRESETS:
        refuse(preset, f"There is no preset {preset.text[:40]!r}.", f"Use one of {', '.join(PRESETS)}.")
    if not listed.is_null and not (isinstance(listed.data, list) and len(listed.data) <= MAX_LABELS):
        message = f"topology.labels must be a list of at most {MAX_LABELS} Node labels."
        refuse(listed, message, "List their keys from the top of the tree down to the leaf.")
    seen: list[str] = []
    for label in listed.elements[:MAX_LABELS]:
        if label.text in seen:
            refuse(label, f"{label.text[:80]!r} is listed twice.", "Keep one.")
        seen.append(label.text)
    for label in [*listed.elements[:MAX_LABELS], *([] if block.data in (None, "") else [block])]:
        if len(label.text) > _LONGEST_KEY or not _LABEL_KEY.fullmatch(label.text):
            fix = "Write the key alone, such as example.com/rack."
            refuse(label, f"{label.text[:80]!r} is not the key of a Kubernetes label.", fix)
    labels, block_label = PRESETS.get(preset.text, PRESETS["coreweave"])
    return labels if listed.is_null else tuple(seen), block_label if block.is_null else block.text
