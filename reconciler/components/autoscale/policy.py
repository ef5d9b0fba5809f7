"""`autoscale` in cluster.yaml."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from reconciler.findings import Finding, Origin, did_you_mean, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.spec.policy import seconds_in
from reconciler.spec.value import Value

# The feature's name, and so its key in a release's details.
NAME = "autoscale"
# Slurm keeps its own timeout in 16 bits.
_MOST_START_SECONDS = 12 * 3600
_LEAST_SECONDS = 5
_LAYOUT = re.compile(r"(?i)(^| )(Sockets|SocketsPerBoard)=")


@dataclass(frozen=True)
class Policy:
    """Times are in seconds."""

    least: int = 0
    idle: int = 600
    start_timeout: int = 600


def policies_in(
    written: Value, sets: Sequence[NodeSet], fallback: Origin, findings: list[Finding]
) -> dict[str, Policy]:
    """By node set."""
    by_name, policies = {each.name: each for each in sets}, {}
    for name, value in written.entries.items():
        at = value.origin or fallback
        if name not in by_name:
            fix = did_you_mean(name, by_name, "Name an enabled set of compute.nodes.")
            findings.append(error("bad-autoscale", at, f"There is no node set {name[:60]!r}.", fix))
            continue
        findings += _unfit(by_name[name], at)
        if (labels := by_name[name].values.get("dynamicFeatures")).entries:
            message = (
                f"A worker of {name} gets these features only once it has been up, "
                "so a job that asks for one will not wake it."
            )
            fix = "Put those that jobs ask for in staticFeatures."
            findings.append(warning("features-while-asleep", labels.origin or at, message, fix))
        policies[name] = Policy(
            _least(value.get("min"), by_name[name], at, findings),
            _seconds(value, "idle", Policy.idle, 7 * 24 * 3600, findings),
            _seconds(value, "startTimeout", Policy.start_timeout, _MOST_START_SECONDS, findings),
        )
    return policies


def _least(value: Value, node_set: NodeSet, at: Origin, findings: list[Finding]) -> int:
    most = 1 if node_set.replicas is None else node_set.replicas
    least = value.data if isinstance(value.data, int) else 0
    if not 0 <= least <= most:
        message = f"min is {value.text[:20]}, and {node_set.name} has from 0 to {most} workers."
        findings.append(
            error("bad-autoscale", value.origin or at, message, "Change it, or the set's replicas.")
        )
        return 0
    return least


def _seconds(policy: Value, key: str, default: int, most: int, findings: list[Finding]) -> int:
    value = policy.get(key)
    if value.is_null or value.origin is None:
        return default
    seconds = seconds_in(value.text)
    if seconds is None or not _LEAST_SECONDS <= seconds <= most:
        span = f"from {_LEAST_SECONDS}s to {most // 3600}h"
        message = f"{key} is {value.text[:40]!r}, and must be a time with its unit, {span}."
        findings.append(error("bad-autoscale", value.origin, message, "Write a time such as 90s, 10m or 1h."))
        return default
    return seconds


def _unfit(node_set: NodeSet, at: Origin) -> list[Finding]:
    """Slurm places jobs on a sleeping worker, which can't report what its machine has."""
    problems = []
    if node_set.cpus is None or node_set.real_memory is None:
        problems.append(("has no fixed size", "Give it resources.limits.cpu and resources.limits.memory."))
    if "gpu:" in (node_set.gres or "") and not _LAYOUT.search(node_set.conf):
        fix = "Put CPUs, Sockets, CoresPerSocket and ThreadsPerCore in its config, as `slurmd -C` has them."
        problems.append(("has GPUs and no layout of sockets", fix))
    if re.search(r"(?i)(^| )State=", node_set.conf):
        problems.append(("starts in a state of its own", "Remove its initialState, or State in its config."))
    return [
        error("bad-autoscale", at, f"Node set {node_set.name} {what}, so it can't be autoscaled.", fix)
        for what, fix in problems
    ]
