"""Two workers, each with a /tmp of 8 MiB and a check that does as a file there says."""

import time

from conformance.driver import Cluster
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need
from reconciler.kube.ref import Ref

OFTEN = "HealthCheckInterval=3\n"
TOLD = """#!/bin/sh
[ ! -e /tmp/told ] || . /tmp/told
"""


def _prepare(cluster: Reconciled) -> None:
    cluster.edit(
        "cluster.yaml", {"health": {"timeout": 10, "disk": {"paths": ["/tmp"]}}, "podConditions": True}
    )
    cluster.write({"extra.conf": OFTEN, "files/health.d/told": TOLD})
    volume = {"name": "tmp", "emptyDir": {"medium": "Memory", "sizeLimit": "8Mi"}}
    cluster.values(compute={"volumes": [volume], "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]})


HEALTH = Scenario("health", _prepare, needs=(Need.ENTRYPOINTS, Need.VALUES))


def all_well(cluster: Reconciled) -> list[str]:
    """Takes away what an earlier check has left, and returns the workers' names."""
    names = sorted(cluster.workers())
    for name in names:
        cluster.sh("rm -f /tmp/told /tmp/hog", name)
    for name in names:
        await_report(cluster, name, "")
    cluster.await_idle()
    return names


def tell(cluster: Reconciled, node: str, script: str) -> None:
    cluster.sh(f"echo '{script}' >/tmp/next && mv /tmp/next /tmp/told", node)


def await_report(cluster: Reconciled, node: str, words: str) -> None:
    """With no words, for one in which every check has passed."""

    def has_come() -> bool:
        comment = cluster.nodes()[node].get("Comment", "").partition(" || ")[0]
        return words in comment if words else comment.startswith("slurmcd-health") and "|" not in comment

    cluster.eventually(has_come, f"{node} to report {words or 'that it is well'}")


def reason(cluster: Cluster, node: str) -> str:
    """Empty unless it is drained."""
    record = cluster.nodes()[node]
    return record.get("Reason", "") if "DRAIN" in record["State"] else ""


def wake(cluster: Cluster, node: str) -> None:
    """A pod's new label starts a pass, which would otherwise come within a minute."""
    labels = {"woken": str(time.time_ns())}
    cluster.kube.patch(Ref("v1", "Pod", cluster.namespace, node), {"metadata": {"labels": labels}})


def await_warning(cluster: Reconciled, node: str, id: str) -> str:
    def message() -> str | None:
        status = cluster.status()
        return next((each.message for each in (status.findings if status else ()) if each.id == id), None)

    wake(cluster, node)
    return cluster.eventually(message, f"the warning {id}")
