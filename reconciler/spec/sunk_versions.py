"""The SUNK versions that a spec can name, and how each behaves. Code asks for a column, never for a name."""

from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class SunkVersion:
    # As in cluster.yaml.
    name: str
    # Which set of spec/defaults.py it has.
    defaults: str
    # Its chart takes the keys that spec/legacy.py moves.
    old_layout: bool
    # Of a key of Slurm's. Where the defaults are the chart's, Helm deletes one before SUNK sees the null.
    null_removes_default: bool
    empty_removes_default: bool
    # Login pods run even when no login group is listed.
    login_without_groups: bool
    login_gets_compute_volumes: bool
    # A wrong type in syncer.config or scheduler.config is refused.
    checks_component_config: bool
    # RealMemory comes from the pod's memory limit, and not from the machine.
    memory_from_limit: bool
    # Every field of a securityContext is applied, and not just five.
    whole_security_context: bool
    # A leaf switch is named after its fabric and itself alone.
    short_leaf_names: bool
    # Its health checks drain a node whose disk is full.
    checks_disks: bool

    @property
    def label(self) -> str:
        return self.name if "." in self.name else f"{self.name}.x"

    @property
    def number(self) -> tuple[int, ...]:
        return tuple(map(int, self.name.split(".")))


_7 = SunkVersion(
    name="7",
    defaults="7",
    old_layout=True,
    null_removes_default=True,
    empty_removes_default=False,
    login_without_groups=True,
    login_gets_compute_volumes=True,
    checks_component_config=False,
    memory_from_limit=False,
    whole_security_context=False,
    short_leaf_names=True,
    checks_disks=False,
)
_8_1 = replace(
    _7,
    name="8.1",
    defaults="8.1",
    old_layout=False,
    null_removes_default=False,
    login_without_groups=False,
    login_gets_compute_volumes=False,
)
_8_2 = replace(
    _8_1,
    name="8.2",
    checks_disks=True,
    defaults="8.2",
    empty_removes_default=True,
    checks_component_config=True,
    memory_from_limit=True,
    whole_security_context=True,
    short_leaf_names=False,
)

# Oldest first.
VERSIONS = {each.name: each for each in (_7, _8_1, _8_2)}
# Not simply the newest: a new row would then upgrade every cluster that names no version.
DEFAULT = _8_2.name
# For values whose keys are plainly those of the old layout.
OF_OLD_LAYOUT = _7.name


def previous(version: str) -> str | None:
    names = list(VERSIONS)
    return [None, *names][names.index(version)]


def of_chart(major: int, minor: int) -> str | None:
    """Whose rules a chart gets: its own version, or else the next, or else the newest. None if too old."""
    rows = list(VERSIONS.values())
    if (major, minor) < rows[0].number:
        return None
    return next((each for each in rows if (major, minor)[: len(each.number)] <= each.number), rows[-1]).name
