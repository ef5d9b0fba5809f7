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
from reconciler.upgrade.results import ValueEdit
from reconciler.upgrade.subject import controller_of, runs_sunk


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
        old, new = (self.product.rank(self.product.version_in(each)) for each in (self.before, self.after))
        return old < self.product.rank(version) <= new

    @property
    def runs_sunk(self) -> bool:
        return runs_sunk(self.after)

    @property
    def has_scheduler(self) -> bool:
        return self.given("scheduler.enabled").data is True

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

    def near(self, dotted: str) -> Origin:
        """The line of this key, or else of the closest section above it that is written."""
        path = dotted.split(".")
        return self.at(*(self.after.given.get(*path[:depth]) for depth in range(len(path), 0, -1)))

    def slurm_edit(self, name: str, text: str) -> ValueEdit:
        """Sets a key of slurmConfig, under the user's spelling if it is there."""
        keys = self.given("slurmConfig").entries
        key = next((each for each in keys if each.lower() == name.lower()), name)
        return ValueEdit(("slurmConfig", key), Value.of(text))

    def slurm_setting(self, name: str) -> Value:
        """A key of slurmConfig, in any letter case, as the user wrote it."""
        entries = self.given("slurmConfig").entries
        return next((value for key, value in entries.items() if key.lower() == name.lower()), NULL)
