"""The three things that can be upgraded, and how their releases are named."""

from dataclasses import dataclass

from reconciler.slurm import keys as slurm_keys
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.slinky import keys as slinky_keys
from reconciler.spec.sunk_versions import VERSIONS


@dataclass(frozen=True)
class Product:
    name: str
    # Oldest first, as cluster.yaml has them.
    versions: tuple[str, ...]
    # A release is this and a version: slinky-1.2.
    prefix: str = ""

    @property
    def releases(self) -> tuple[str, ...]:
        return tuple(self.prefix + each for each in self.versions)

    def rank(self, release: str) -> int:
        """Later releases have higher ones."""
        version = release.removeprefix(self.prefix)
        stands_for = VERSIONS[version].stands_for if self is SUNK else ""
        return self.versions.index(stands_for or version)

    def version_in(self, spec: ClusterSpec) -> str:
        version: str = getattr(spec, self.name.lower())
        return version

    def release_in(self, spec: ClusterSpec) -> str:
        return self.prefix + self.version_in(spec)


SUNK = Product("SUNK", tuple(VERSIONS))
SLINKY = Product("Slinky", slinky_keys.RELEASES, "slinky-")
SLURM = Product("Slurm", slurm_keys.RELEASES, "slurm-")
PRODUCTS = (SUNK, SLINKY, SLURM)


def product_of(release: str) -> Product:
    return next((each for each in (SLINKY, SLURM) if release.startswith(each.prefix)), SUNK)
