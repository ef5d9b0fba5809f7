"""One worker and one user. Each check commits the settings that it is about."""

from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need


def _prepare(cluster: Reconciled) -> None:
    cluster.edit("cluster.yaml", {"users": {"ada": {"uid": 2001}}})


ONE_WORKER = Scenario("containers", _prepare, workers=1, needs=(Need.VALUES, Need.ENTRYPOINTS))


def on_worker(cluster: Reconciled, script: str) -> str:
    [node] = cluster.workers()
    return cluster.sh(script, cluster.pod_of(node))
