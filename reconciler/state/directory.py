"""What a record keeps about a cluster's directory of users. The list itself is in ConfigMaps."""

from pydantic import Field

from reconciler.findings import Finding
from reconciler.state.health import DirectoryHealth
from reconciler.state.stored import Model

# On those ConfigMaps, with the cluster's name.
LIST_OF = "slurmcd.io/directory-of"


class Directory(Model):
    # Of the stored list, and when that was written.
    digest: str = ""
    written_at: str = ""
    health: DirectoryHealth = DirectoryHealth()
    warnings: list[Finding] = Field(default_factory=list)
    # A digest of the users whose removal is in doubt, their number, and the digest that is accepted.
    doubted: str = ""
    doubted_count: int = 0
    accepted: str = ""

    @property
    def is_accepted(self) -> bool:
        return bool(self.accepted) and self.accepted == self.doubted
