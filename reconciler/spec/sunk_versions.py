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
    # By default each job has a /tmp of its own; and PIDs and a /dev/shm too.
    private_tmp: bool
    isolates_jobs: bool
    # Its scheduler queues the Pods of a Kubernetes Job as one Slurm job.
    gangs: bool
    # Its scheduler reads a Pod's `segment` annotation.
    segments: bool
    # For a name that is not one release, the release that it is taken for.
    stands_for: str = ""

    @property
    def label(self) -> str:
        return self.name if "." in self.name else f"{self.name}.x"

    @property
    def number(self) -> tuple[int, ...]:
        return tuple(map(int, (self.stands_for or self.name).split(".")))


_7_0 = SunkVersion(
    name="7.0",
    defaults="7.0",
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
    private_tmp=False,
    isolates_jobs=False,
    gangs=False,
    segments=True,
)
_7_3 = replace(_7_0, name="7.3", defaults="7.3")
# CoreWeave's parameter reference for 7.x is that of 7.3 to 7.5.
_7 = replace(_7_3, name="7", stands_for="7.5")
_7_6 = replace(_7_3, name="7.6", private_tmp=True, gangs=True)
_8_0 = replace(
    _7_3,
    name="8.0",
    defaults="8.0",
    old_layout=False,
    null_removes_default=False,
    login_without_groups=False,
    login_gets_compute_volumes=False,
    segments=False,
)
_8_1 = replace(_8_0, name="8.1", defaults="8.1", private_tmp=True, isolates_jobs=True, segments=True)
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
    gangs=True,
)

# Oldest first.
VERSIONS = {
    each.name: each
    for each in (
        *(replace(_7_0, name=name) for name in ("7.0", "7.1", "7.2")),
        *(replace(_7_3, name=name) for name in ("7.3", "7.4", "7.5")),
        *(_7, _7_6, _8_0, _8_1, _8_2),
        replace(_8_2, name="8.3"),
    )
}
# Not simply the newest: a new row would then upgrade every cluster that names no version.
DEFAULT = _8_2.name
# For values whose keys are plainly those of the old layout.
OF_OLD_LAYOUT = _7.name


def previous(version: str) -> str | None:
    earlier = [each for each in _releases() if each.number < VERSIONS[version].number]
    return earlier[-1].name if earlier else None


def of_chart(major: int, minor: int) -> str | None:
    """Whose rules a chart gets: its own version, or else the last before it. None if too old."""
    return next((each.name for each in reversed(_releases()) if each.number <= (major, minor)), None)


def fitting_chart(major: int, minor: int) -> set[str]:
    """What `sunk` may be beside that chart. Specs from when there were only three rows name the nearest."""
    nearest = _7 if major == _7.number[0] else _8_1 if (major, minor) <= _8_1.number else _8_2
    return {nearest.name, of_chart(major, minor) or nearest.name}


def _releases() -> list[SunkVersion]:
    return [each for each in VERSIONS.values() if not each.stands_for]
