"""No operator: slurmcd runs the pods itself."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from conformance.lab.running import Lab
from conformance.operators.base import Operator
from conformance.subjects.commands import LOADED
from conformance.suite.needs import Need
from reconciler.workloads import layout

if TYPE_CHECKING:
    from conformance.subjects.reconciled import Reconciled


class Native(Operator):
    offers = frozenset(Need)

    def provide(self, cluster: "Reconciled", workers: int) -> None:
        """The starter spec is for this target."""

    def installed(self, lab: Lab | None) -> AbstractContextManager[str]:
        return nullcontext("native")

    def loads(self, cluster: "Reconciled") -> int:
        return int(cluster.sh(f"grep -c '{LOADED}' {layout.LOGS}/slurmctld.log"))
