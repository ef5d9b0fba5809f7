"""What a rule looks at: the same files under two releases, and the repository around them."""

from dataclasses import dataclass
from functools import cached_property

from reconciler.findings import Origin
from reconciler.render.node_sets import NodeSet, node_sets
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import NULL, Value
from reconciler.upgrade.products import SUNK, Product
from reconciler.upgrade.rendering import Rendering
from reconciler.upgrade.repository import Repository
from reconciler.upgrade.subject import controller_of


@dataclass
class Crossing:
    # The release that runs today. It is `before`, unless the upgrade crosses several releases.
    today: ClusterSpec
    before: ClusterSpec
    after: ClusterSpec
    repository: Repository
    product: Product = SUNK

    def crosses(self, version: str) -> bool:
        """Whether the upgrade arrives at this version, or passes it."""
        old, new = (self.product.version_in(each) for each in (self.before, self.after))
        return (
            self.product.versions.index(old)
            < self.product.versions.index(version)
            <= (self.product.versions.index(new))
        )

    @cached_property
    def was(self) -> Rendering:
        return Rendering.of(self.before)

    @cached_property
    def will(self) -> Rendering:
        return Rendering.of(self.after)

    @cached_property
    def controller(self) -> Value:
        """The manifest, if the subject is a Controller's."""
        return controller_of(self.after, self.repository.tree)

    @cached_property
    def node_sets(self) -> list[NodeSet]:
        return node_sets(self.after)[0]

    def given(self, dotted: str) -> Value:
        """What the user wrote, with no default beneath it."""
        return self.after.given.at(dotted)

    def is_on(self, dotted: str) -> bool:
        """For a section that is enabled unless it says otherwise."""
        return self.given(dotted).get("enabled").data is not False

    def at(self, *values: Value) -> Origin:
        """The line of the first of these that the user wrote."""
        return next((value.origin for value in values if value.origin), self.after.origin)

    def slurm_setting(self, name: str) -> Value:
        """A key of slurmConfig, in any letter case, as the user wrote it."""
        entries = self.given("slurmConfig").entries
        return next((value for key, value in entries.items() if key.lower() == name.lower()), NULL)
