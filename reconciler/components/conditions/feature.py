"""They are off unless asked for, since they cost a write whenever a worker turns busy or idle."""

from collections.abc import Sequence

from reconciler.components.feature import Feature
from reconciler.findings import Finding
from reconciler.render.node_sets import NodeSet
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value


class Conditions(Feature):
    name = "podConditions"

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self.details = {"enabled": True}

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        value = spec.settings.get("podConditions")
        return value if value.data is True else None
