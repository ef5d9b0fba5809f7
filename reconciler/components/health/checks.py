"""A release's checks, as its details store them."""

from dataclasses import dataclass, field

from reconciler.render.people import OURS
from reconciler.render.rendered import Rendered

NAME = "health"
FOLDER = "health.d"
# Below /etc/slurm.
RUNNER, SETTINGS, DISK = (f"{OURS}/health/{name}" for name in ("run", "settings", "disk"))


@dataclass(frozen=True, kw_only=True)
class Checks:
    """With no stamp, the release runs none."""

    # What a worker that has run just these reports.
    stamp: str = ""
    # By a check's name: a digest of all that decides its verdict.
    versions: dict[str, str] = field(default_factory=dict)
    max_drained: str = "1"
    timeout: int = 0

    @classmethod
    def of(cls, rendered: Rendered) -> "Checks":
        return cls(**rendered.details.get(NAME, {}))

    def cap(self, nodes: int) -> int:
        """As run.sh works it out."""
        number = int(self.max_drained.removesuffix("%"))
        return max(nodes * number // 100 if self.max_drained.endswith("%") else number, 1)

    def changed_since(self, before: "Checks") -> list[str]:
        return [name for name, version in self.versions.items() if before.versions.get(name) != version]
