"""The enabled definitions of `compute.nodes`, each with what its slurmd tells the controller."""

import re
from dataclasses import dataclass

from reconciler.checks.hardware import memory_for_jobs
from reconciler.checks.numbers import integer, integer_fix
from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.capacity import (
    beyond_the_limit,
    check_memory_limits,
    check_reserved_memory,
    cpus_of,
    none_for_slurmd,
    real_memory_of,
    too_little_for_jobs,
)
from reconciler.render.definitions import Definitions
from reconciler.render.quantity import amount_of
from reconciler.render.settings import (
    Setting,
    find,
    in_order,
    layered,
    setting_of,
    settings_in,
    text_of,
    value_of,
)
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.settings import DNS_LABEL
from reconciler.spec.value import Value

# A StatefulSet labels its pods with its name, a dash and a hash of 10 characters, and a label holds 63.
MAX_WORKLOAD_NAME = 52
# Twice the machines that one Kubernetes cluster is made for.
MAX_REPLICAS = 10_000

# Nothing that means something in a constraint, such as `&`, `|`, `*` or a bracket.
FEATURE = re.compile(r"\w[\w.:=/+-]*", re.ASCII)
# In a release's details: the sets whose features follow the labels of their Nodes.
DYNAMIC_FEATURES = "dynamicFeatures"
_GPUS = re.compile(r"(?:gpu:)?(?:(?P<type>[\w.-]+):)?(?P<count>\d{1,6})", re.ASCII)
# How slurmd finds the GPUs of each Kubernetes resource. Unlike nvml, nvidia needs no library.
AUTODETECT = {
    "nvidia.com/gpu": "nvidia",
    "amd.com/gpu": "rsmi",
    "gpu.intel.com/i915": "oneapi",
    "gpu.intel.com/xe": "oneapi",
}
# Slurm gives these a meaning of its own where a node set or partition is named.
_RESERVED_NAMES = ("all", "default")
# The pod's name is the node's, and the target decides where slurmd is reached.
_OWNED = ("nodename", "nodehostname", "nodeaddr", "port")


@dataclass(frozen=True)
class NodeSet:
    name: str
    origin: Origin
    replicas: int | None
    # The definition after layering, over the keys that `compute` gives to every node.
    values: Value
    # The set's name comes first.
    features: tuple[str, ...]
    gres: str | None
    # None leaves it to slurmd, which reports the machine's.
    cpus: int | None
    real_memory: int | None
    # For `slurmd -Z --conf`, as one argument. It is not quoted for a shell.
    conf: str
    # Its MemSpecLimit, in MiB.
    memory_set_aside: int | None = None

    @property
    def job_memory(self) -> int | None:
        return self.real_memory and memory_for_jobs(self.real_memory, self.memory_set_aside)


def node_sets(spec: ClusterSpec) -> tuple[list[NodeSet], list[Finding]]:
    findings: list[Finding] = []
    definitions = Definitions(spec, findings)
    check_reserved_memory(spec, findings)
    sets = []
    for name in definitions.enabled():
        values = definitions.resolve(name)
        if problem := _name_problem(spec.name, name):
            findings.append(
                error("bad-node-set-name", values.origin or spec.origin, problem, "Rename the set.")
            )
        else:
            sets.append(_node_set(spec, name, values, findings))
    check_memory_limits(spec, findings)
    # Sets that share a layer share its faults.
    return sets, list(dict.fromkeys(findings))


def _name_problem(cluster: str, name: str) -> str | None:
    if not re.fullmatch(DNS_LABEL, name):
        return f"{name!r} can't be in a pod's name, which takes lower-case letters, digits and inner dashes."
    if len(workload := f"{cluster}-{name}") > MAX_WORKLOAD_NAME:
        return f"{workload} has {len(workload)} characters, and Kubernetes has room for {MAX_WORKLOAD_NAME}."
    if name in _RESERVED_NAMES:
        return f"A node set can't be called {name}, which has a meaning of its own in slurm.conf."
    return None


def _node_set(spec: ClusterSpec, name: str, values: Value, findings: list[Finding]) -> NodeSet:
    at = values.origin or spec.origin
    config = _config(values, at, findings)
    features = _features(name, values, config, at, findings)
    gres = ",".join(filter(None, [_gpus(name, values, at, findings), value_of(config, "Gres")]))
    cpus = _count(config, "CPUs", findings) or cpus_of(values, at, findings)
    written, given = find(config, "RealMemory"), _count(config, "RealMemory", findings)
    if written and given:
        findings += too_little_for_jobs("RealMemory", given, written.origin or at)
    memory = given or real_memory_of(spec, name, values, findings)
    set_aside = integer(value_of(config, "MemSpecLimit"), "u64")
    memory_at = (written and written.origin) or values.get("realMemory").origin
    findings += beyond_the_limit(name, values, memory, memory_at)
    if memory:
        findings += none_for_slurmd(spec, values, memory_for_jobs(memory, set_aside), memory_at)
    derived = [
        Setting("Features", ",".join(features)),
        Setting("Gres", gres),
        Setting("CPUs", str(cpus or "")),
        Setting("RealMemory", str(memory or "")),
    ]
    taken = {"feature", *(setting.name for setting in derived)}
    rest = in_order(setting for setting in config if setting.name not in taken)
    conf = " ".join(setting.word for setting in layered(derived, _initial_state(values, findings), rest))
    replicas = _replicas(values, at, findings)
    return NodeSet(name, at, replicas, values, features, gres or None, cpus, memory, conf, set_aside)


def _config(values: Value, at: Origin, findings: list[Finding]) -> list[Setting]:
    config = layered(settings_in(values.get("config"), findings))
    for setting in config:
        if setting.name in _OWNED:
            message = f"{setting.key} can't be set for a node set: each pod has its own name and address."
            findings.append(error("owned-key", setting.origin or at, message, "Remove it."))
    return [setting for setting in config if setting.name not in _OWNED]


def _count(config: list[Setting], key: str, findings: list[Finding]) -> int | None:
    setting = find(config, key)
    if setting and re.fullmatch(r"[1-9][0-9]{0,11}", setting.value):
        return int(setting.value)
    if setting and setting.origin:
        message = f"{key} is {setting.value!r}, and Slurm needs a whole number above 0."
        findings.append(error("bad-quantity", setting.origin, message, integer_fix(key, setting.value)))
    return None


def _replicas(values: Value, at: Origin, findings: list[Finding]) -> int | None:
    replicas = values.get("replicas")
    count = amount_of(replicas)
    if count is not None and count > MAX_REPLICAS:
        message = f"replicas is {replicas.text[:20]}, and a node set may have at most {MAX_REPLICAS:,}."
        findings.append(error("too-large", replicas.origin or at, message, "Lower it, or split the set."))
        return None
    if count is not None and count >= 0 and count.denominator == 1:
        return int(count)
    if not replicas.is_null:
        message = f"replicas is {replicas.text!r}, which is no number of pods."
        findings.append(
            error("bad-quantity", replicas.origin or at, message, "Write a whole number, 0 or more.")
        )
    return None


def _features(
    name: str, values: Value, config: list[Setting], at: Origin, findings: list[Finding]
) -> tuple[str, ...]:
    listed = [(text_of(feature), feature.origin) for feature in values.get("staticFeatures").elements]
    listed += [
        (setting.value, setting.origin) for setting in config if setting.name in ("feature", "features")
    ]
    features = set()
    for text, origin in listed:
        for feature in filter(None, text.split(",")):
            if FEATURE.fullmatch(feature):
                features.add(feature)
            else:
                message = f"{feature!r} can't be a Slurm feature."
                findings.append(
                    error("bad-feature", origin or at, message, "Use letters, digits and _ . : = / + -")
                )
    return (name, *sorted(features - {name}))


def gpu_resource(values: Value) -> str:
    """The name by which a set's pods ask Kubernetes for GPUs."""
    limits = values.get("resources", "limits")
    return next((name for name in AUTODETECT if amount_of(limits.get(name))), next(iter(AUTODETECT)))


def _gpus(name: str, values: Value, at: Origin, findings: list[Finding]) -> str | None:
    gres, limit = values.get("gresGpu"), values.get("resources", "limits", gpu_resource(values))
    text, granted = text_of(gres), amount_of(limit)
    fix = f"Set gresGpu to the type and count, such as h100:{granted or 8}."
    if match := _GPUS.fullmatch(text):
        if granted is not None and int(match["count"]) > granted:
            message = f"Node set {name} declares {match['count']} GPUs, but its pods get {granted}."
            findings.append(warning("gpu-count-mismatch", gres.origin or at, message, fix))
        return f"gpu:{text.removeprefix('gpu:')}" if int(match["count"]) else None
    if re.fullmatch(r"[\w.-]+", text, re.ASCII):
        message = f"gresGpu has no count, so it means one GPU of the type {text}."
        findings.append(warning("gpu-count-missing", gres.origin or at, message, fix))
        return f"gpu:{text}:1"
    if text:
        findings.append(
            error(
                "bad-gres", gres.origin or at, f"gresGpu is {text!r}, and must be TYPE:COUNT or COUNT.", fix
            )
        )
    elif granted:
        message = f"The pods of {name} get GPUs, but with no gresGpu Slurm may not offer them to jobs."
        findings.append(warning("gpus-without-gres", gres.origin or limit.origin or at, message, fix))
    return None


def _initial_state(values: Value, findings: list[Finding]) -> list[Setting]:
    state = values.get("initialState")
    name = text_of(state).upper()
    if name in ("DRAIN", "DOWN"):
        reason = setting_of("Reason", values.get("initialStateReason"), findings, prose=True)
        return [Setting("State", name), *([reason] if reason else [])]
    if name not in ("", "IDLE") and state.origin:
        message = f"A node can't start in the state {state.text!r}."
        findings.append(error("bad-initial-state", state.origin, message, "Write idle, drain or down."))
    return []
