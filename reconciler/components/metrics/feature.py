"""`metrics: true`: slurmctld answers Prometheus on its own port."""

from collections.abc import Sequence

from reconciler.components.feature import Feature
from reconciler.findings import Finding, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_SINCE = "25.11"


class Metrics(Feature):
    name = "metrics"

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        value = spec.settings.get("metrics")
        return value if value.data is True else None

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        if spec.slurm < _SINCE:
            message = f"Slurm {spec.slurm} has no metrics. They came with {_SINCE}."
            at = spec.settings.get("metrics").origin or spec.origin
            findings.append(error("no-metrics", at, message, "Upgrade Slurm first, or remove this line."))
        else:
            self.defaults["MetricsType"] = "metrics/openmetrics"

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        private = view.get("PrivateData")
        if private and private.value and self.defaults and not view.value("MetricsAuthUsers"):
            message = "With PrivateData set, slurmctld refuses Prometheus its metrics."
            fix = "Remove it, or from Slurm 26.05 scrape with the token of a user in MetricsAuthUsers."
            self.findings.append(warning("no-metrics", private.origin or self.spec.origin, message, fix))
