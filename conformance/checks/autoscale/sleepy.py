"""The area's cluster: two workers that sleep soon."""

from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need
from reconciler.cluster.placeholders import is_placeholder

POLICY = {"cpu": {"idle": "5s"}}


def _prepare(cluster: Reconciled) -> None:
    cluster.edit("cluster.yaml", {"autoscale": POLICY})
    cluster.values(compute={"nodes": {"cpu": {"resources": {"limits": {"cpu": 1}}}}})


SLEEPY = Scenario("sleepy", _prepare, needs=(Need.ENTRYPOINTS,))


def awake(cluster: Reconciled) -> set[str]:
    return {name for name, pod in cluster.workers().items() if not is_placeholder(pod)}


def await_sleep(cluster: Reconciled, count: int = 2) -> None:
    def all_sleep() -> bool:
        states = [node["State"] for node in cluster.nodes().values()]
        return len(states) == count and all("POWERED_DOWN" in each for each in states) and not awake(cluster)

    cluster.eventually(all_sleep, f"{count} workers to sleep")
