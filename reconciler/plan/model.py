"""A plan as plain data. Its lines have had their secrets masked, and may hold any other text of a user's."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from reconciler.findings import Finding

Event = Literal["", "added", "deleted", "renamed", "moved", "replaced", "ungated"]


@dataclass(frozen=True)
class Diff:
    """What a cluster's files would change, in lines for people."""

    name: str
    # Keys, partitions, files by name, accounts and QoS.
    slurm: list[str] = field(default_factory=list)
    objects: list[str] = field(default_factory=list)
    # What would reconfigure, restart or drain.
    effects: list[str] = field(default_factory=list)
    # Why it would be held, why it would be rejected, or why the cluster can't be compared.
    holds: list[Finding] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    trouble: Finding | None = None
    # What the scratch Slurm warns of, and ids that the files try in vain to silence.
    notes: list[Finding] = field(default_factory=list)
    # What befalls the cluster as a whole, and the same in words.
    event: Event = ""
    alert: str = ""
    nodes: list[str] = field(default_factory=list)
    users: list[str] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)
    # By name, a unified diff of each.
    files: dict[str, list[str]] = field(default_factory=dict)
    # Those of the effects that need a window.
    restarts: list[str] = field(default_factory=list)
    # Between two commits only: keys of cluster.yaml and of the values, and what takes a cluster to know.
    settings: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    # How many notes the cluster's files silence.
    silenced: int = 0

    @property
    def is_stopped(self) -> bool:
        return bool(self.holds or self.errors or self.trouble)

    @property
    def is_empty(self) -> bool:
        return self == Diff(self.name)

    @property
    def verdict(self) -> str:
        if self.errors or self.holds:
            return "would be rejected" if self.errors else "would be held"
        return "can't be compared" if self.trouble else ""

    @property
    def findings(self) -> list[Finding]:
        return [*self.errors, *self.holds, *([self.trouble] if self.trouble else []), *self.notes]

    def to_json(self) -> dict[str, Any]:
        return {each.name: _plain(getattr(self, each.name)) for each in fields(self)}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.to_json() if isinstance(value, Finding) else value


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One cluster's part in a rollout."""

    name: str
    stage: int = 1
    # The upstreams that it waits for, and for how many seconds each must have been well.
    after: tuple[str, ...] = ()
    soak: int = 0
    # Those in its `after` that the change does not reach, and that so prove nothing of it.
    passes: tuple[str, ...] = ()
    # Whether those after it wait for its smoke test.
    smoke: bool = False
    # "maybe" where only the live cluster knows if anything restarts.
    window: Literal["no", "yes", "maybe"] = "no"
    windows: tuple[str, ...] = ()
    is_stopped: bool = False

    def to_json(self) -> dict[str, Any]:
        return {key.replace("is_", ""): value for key, value in vars(self).items()}


@dataclass(frozen=True)
class FleetPlan:
    # The commit that it is compared with, or empty for the live clusters.
    base: str
    # Only those that change, or are stopped.
    clusters: list[Diff]
    rollout: list[Turn] = field(default_factory=list)

    @property
    def has_errors(self) -> bool:
        return any(each.is_stopped for each in self.clusters)

    @property
    def is_empty(self) -> bool:
        return not self.clusters
