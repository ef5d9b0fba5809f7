"""The one note on what SUNK would run for these values, and the native target does not."""

from collections import Counter
from dataclasses import replace

from reconciler.components.features import FEATURES
from reconciler.findings import Finding, Origin, counted, info
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

# The key that turns it on in SUNK, and what it is with what to use instead.
_NOT_PROVIDED = {
    "compute.gpusd.enabled": ("GPUSD", "run a profiler of your own, by a node set's env and ports"),
    "compute.cacheDropper.enabled": ("the cache dropper", "drop caches in files/epilog.d"),
    "compute.externalClusterName": ("workers for another controller", "declare them in that cluster"),
    "directoryService.directories": ("SSSD", "set nsscache"),
    "database.mysqlCluster.replicas": ("MOCO's replicas", "set accounting.database.backend: external"),
}
# By a feature's name: the key that turns it on in SUNK, what it is, and how to ask for it here.
_OFF_UNTIL_ASKED = {
    "directory": ("nsscache.enabled", "directory users", "a source under nsscache"),
    "ssh": ("compute.ssh.enabled", "ssh to workers", "compute.ssh.enabled: true"),
    "pyxis": ("compute.pyxis.enabled", "Pyxis", "compute.pyxis.enabled: true"),
    "namespaces": (
        "slurmConfig.namespaceConfig.enabled",
        "private /tmp and PIDs",
        "slurmConfig.namespaceConfig.enabled: true",
    ),
}


def lacking_note(spec: ClusterSpec) -> list[Finding]:
    # Whoever never had SUNK can miss only what they have turned on themselves.
    from_sunk = spec.settings.get("fromSunk").data is not False
    values = spec.values if from_sunk else spec.given
    absent = {key: words for key, words in _NOT_PROVIDED.items() if _is_on(values.at(key))}
    asked = {each.name for each in FEATURES if each.asked_by(spec) is not None}
    off = {
        what: how
        for name, (key, what, how) in _OFF_UNTIL_ASKED.items()
        if name not in asked and _is_on(values.at(key))
    }
    checks_disks = from_sunk and spec.sunk_version.checks_disks
    if checks_disks and "health" not in asked and spec.settings.get("health").is_null:
        off["the disk check"] = "health: {} in cluster.yaml"
    if from_sunk and spec.settings.get("metrics").is_null:
        off["metrics"] = "metrics: true in cluster.yaml"
    said = [f"lacks {_listed([what for what, _ in absent.values()])}"] if absent else []
    said += [f"leaves {_listed([*off])} off until you ask"] if off else []
    files = [Origin(each.origin.file) for each in spec.given.entries.values() if each.origin]
    if not (said and files):
        return []
    fixes = [f"For {what}, {instead}." for what, instead in absent.values()]
    fixes += [f"For {what}, write {how}." for what, how in off.items()]
    message = (
        f"Compared with what SUNK would run for these values{' and its defaults' * from_sunk}, "
        f"the native target {', and '.join(said)}."
    )
    written = [at for key in absent if (at := spec.values.at(key).origin)]
    return [info("not-provided", [*written, *files][0], message, " ".join(fixes))]


def folded(notes: list[Finding]) -> list[Finding]:
    """Clusters for which it says the same share one."""
    counts, first = Counter(each.message for each in notes), {each.message: each for each in reversed(notes)}
    return [
        replace(
            first[said], message=said + f" So it is for {counted(count - 1, 'more cluster')}." * (count > 1)
        )
        for said, count in counts.items()
    ]


def _is_on(value: Value) -> bool:
    """One replica is what there is anyway."""
    return bool(value.data) and value.text != "1"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
