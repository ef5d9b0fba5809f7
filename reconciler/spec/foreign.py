"""Whose values a file holds: SUNK's, Slinky's, or those of some other chart."""

from collections.abc import Iterator

from reconciler.findings import Finding, Origin, error
from reconciler.spec import keys as sunk
from reconciler.spec.shapes import Shape
from reconciler.spec.slinky import keys as slinky
from reconciler.spec.value import Value

SLINKY_VALUES = "slinky-values"
# No other chart is likely to have one of these. `*` is any key.
_ONLY_SLINKYS = """
nodesets loginsets restapi nodesetDefaults loginsetDefaults slurmKey slurmKeyRef jwtHs256KeyRef jwksKeys
prologScripts epilogScripts prologSlurmctldScripts epilogSlurmctldScripts vendor.nvidia vendor.google
configFiles.gres_conf configFiles.cgroup_conf configFiles.topology_conf configFiles.topology_yaml
controller.slurmctld controller.extraConf controller.extraConfMap controller.inplaceReconfigure
accounting.slurmdbd accounting.storageConfig partitions.*.nodesets partitions.*.configMap
"""
_ONLY_SUNKS = (
    "slurmConfig compute.nodes slurmCluster nsscache syncer cleanupCompleting directoryService munge"
)
# Soperator's chart has a slurmConfig too.
_ONLY_SOPERATORS = "slurmNodes k8sNodeFilters populateJail"
_BEFORE_SLINKY_1 = "compute.nodesets slurm.compute.nodesets slurm.extraSlurmConf slurm.extraSlurmdbdConf"


def first_of_slinkys(values: Value) -> tuple[str, Value] | None:
    """A key that shows the values to be Slinky's. A stray one among SUNK's does not."""
    if values.get("slurmConfig").entries or values.at("compute.nodes").entries:
        return None
    return _first(values, _ONLY_SLINKYS)


def wrong_target(values: Value, target: str, at: Origin) -> list[Finding]:
    if not (found := first_of_slinkys(values)):
        return []
    message = f"{found[0]} is a value of Slinky's chart, which the {target} target does not read."
    return [error(SLINKY_VALUES, found[1].origin or at, message, "Set `target: slinky` in cluster.yaml.")]


def before_slinky_1(values: Value, at: Origin) -> list[Finding]:
    if not (found := _first(values, _BEFORE_SLINKY_1)) or values.at("compute.nodes").entries:
        return []
    return [too_old(f"{found[0]} is a value of Slinky's chart before 1.0", found[1].origin or at)]


def too_old(why: str, at: Origin) -> Finding:
    fix = "Slinky itself can't upgrade such a cluster. Write values for its 1.2 chart, and install it anew."
    return error(SLINKY_VALUES, at, f"{why}, and slurmcd reads those of 1.0 to 1.2.", fix)


def are_slurms(values: Value) -> bool:
    """Beyond doubt, in a wrapper chart's section or not."""
    telling = f"{_ONLY_SLINKYS} {_ONLY_SUNKS} {_BEFORE_SLINKY_1}"
    return any(_first(each, telling) for each in (values, values.get("slurm")))


def are_foreign(values: Value) -> bool:
    """Most of the keys are unknown to both charts, and none tells of either."""
    tables = (sunk.VALUES, slinky.VALUES)
    if values.get("slurmConfig").entries or values.at("compute.nodes").entries or first_of_slinkys(values):
        return bool(_first(values, _ONLY_SOPERATORS))
    # Other charts have sections such as `scheduler` and `login` too, with the usual keys below them.
    named = [key.lower() for key in values.entries if not key.startswith(("x-", ".", "_"))]
    unknown = min(sum(key not in map(str.lower, table.keys) for key in named) for table in tables)
    if unknown > max(1, len(named) - unknown):
        return True
    return not are_slurms(values) and all(_lead(values, table, 2) < 0 for table in tables)


def fit_slinky_better(values: Value, *, in_a_tie: bool = False) -> bool:
    """For a file that names no target."""
    if first_of_slinkys(values) or _first(values, _ONLY_SUNKS):
        return first_of_slinkys(values) is not None
    ahead = _lead(values, slinky.VALUES, 2) - _lead(values, sunk.VALUES, 2)
    return ahead > 0 if ahead else in_a_tie


def _lead(values: Value, shape: Shape, depth: int) -> int:
    """How many more keys are known than unknown, down to that depth."""
    lead = 0
    for key, value in values.entries.items():
        below = shape.below(key)
        is_heading = below and below.keys and value.entries and depth > 1
        lead += -1 if below is None else _lead(value, below, depth - 1) + 1 if is_heading else 1
    return lead


def _first(values: Value, paths: str) -> tuple[str, Value] | None:
    found = [each for path in paths.split() for each in _at(values, path.split("."), ())]
    return min(found, key=lambda each: each[1].origin.line if each[1].origin else 0, default=None)


def _at(value: Value, path: list[str], way: tuple[str, ...]) -> Iterator[tuple[str, Value]]:
    if not path:
        yield ".".join(way), value
        return
    name = path[0].replace("_", ".")
    for key in value.entries if name == "*" else value.entries.keys() & {name}:
        yield from _at(value.get(key), path[1:], (*way, key))
