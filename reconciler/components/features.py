"""The optional parts of a cluster. Each has a folder here, and live.py lists those that act on a live one."""

from collections.abc import Sequence

from reconciler.components.autoscale.feature import Autoscale
from reconciler.components.conditions.feature import Conditions
from reconciler.components.containers.oci import Oci
from reconciler.components.containers.pyxis import Pyxis
from reconciler.components.directory.feature import Directory
from reconciler.components.feature import Feature
from reconciler.components.health.feature import Health
from reconciler.components.metrics.feature import Metrics
from reconciler.components.namespaces.feature import Namespaces
from reconciler.components.node_labels.feature import NodeLabels
from reconciler.components.requeue.feature import Requeue
from reconciler.components.scheduler.feature import Scheduler
from reconciler.components.ssh.feature import WorkerSsh
from reconciler.components.umask.feature import Umask
from reconciler.findings import Finding
from reconciler.render.node_sets import NodeSet
from reconciler.spec.cluster import ClusterSpec

# In a release's details: its spec's `dormant`.
DORMANT = "dormant"
FEATURES: tuple[type[Feature], ...] = (
    Metrics,
    NodeLabels,
    Umask,
    Pyxis,
    Oci,
    Requeue,
    Health,
    Conditions,
    Directory,
    WorkerSsh,
    Namespaces,
    Autoscale,
    Scheduler,
)


def features_of(spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> list[Feature]:
    wanted = (each for each in FEATURES if each.name not in spec.dormant and each.asked_by(spec) is not None)
    return [each(spec, sets, findings) for each in wanted]
