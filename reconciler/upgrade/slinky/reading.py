"""What several of Slinky's rules ask."""

from reconciler.findings import Origin
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import ValueEdit


def enabled(spec: ClusterSpec, section: str) -> dict[str, Value]:
    """The chart's node sets, login sets or partitions, each whole. Other values have none."""
    found = spec.values.get(section).entries if spec.release else {}
    return {name: each for name, each in found.items() if each.get("enabled").data}


def nearest(crossing: Crossing, *path: str) -> Origin:
    """The line of this key, or else of the closest section above it that is written."""
    given = crossing.controller if crossing.controller.entries else crossing.after.given
    return crossing.at(*(given.get(*path[:depth]) for depth in range(len(path), -1, -1)))


def conf_place(crossing: Crossing) -> Origin:
    """Where the user keeps slurm.conf's lines, or would."""
    if crossing.controller.entries:
        return nearest(crossing, "spec", "extraConf")
    kept = (crossing.given(key).origin for key in ("controller.extraConf", "controller.extraConfMap"))
    return next(filter(None, kept), crossing.after.extra_conf.origin(1)) or nearest(crossing, "controller")


def has_own_controller(crossing: Crossing) -> bool:
    """The operator writes next to nothing for an external one."""
    return not (crossing.given("controller.external").data or crossing.controller.at("spec.external").data)


def setting(path: tuple[str, ...], plain: object) -> ValueEdit:
    return ValueEdit(path, Value.of(plain))
