"""All that the suite needs to know of an operator."""

from abc import ABC, abstractmethod
from collections.abc import Set
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from conformance.lab.running import Lab
from conformance.subjects.commands import LOADED
from conformance.suite.needs import Need

if TYPE_CHECKING:
    from conformance.subjects.reconciled import Reconciled


class Operator(ABC):
    """Pods are found by the label app.kubernetes.io/name, and a worker's hostname is its node's name."""

    # A check that needs anything else is unsupported.
    offers: Set[Need] = frozenset()

    @abstractmethod
    def provide(self, cluster: "Reconciled", workers: int) -> None:
        """Before the first commit: make what slurmcd does not, and name the target in the spec."""

    def installed(self, lab: Lab | None) -> AbstractContextManager[str]:
        """Around the whole run, and gives its name for the report. `lab` is None on an existing cluster."""
        return nullcontext(type(self).__name__)

    def image(self, lab: Lab, release: str | None) -> str:
        """For a run in the lab with no --image."""
        return lab.load(lab.image(release))

    def started(self, cluster: "Reconciled") -> None:  # noqa: B027
        """Once the first commit is Live."""

    def rest_host(self, cluster: "Reconciled") -> str:
        return f"{cluster.name}-rest"

    def loads(self, cluster: "Reconciled") -> int:
        """How often this pod's slurmctld has read its config."""
        return cluster.kubectl("logs", "--all-containers", cluster.controller_pod).count(LOADED)
