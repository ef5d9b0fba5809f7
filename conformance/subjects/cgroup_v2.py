"""Placing workers on a node with cgroup v2."""

from conformance.lab.cgroup_v2 import TOLERATION, cgroup_v2_node
from conformance.lab.running import Lab
from conformance.subjects.hosts import host_for
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import skip
from reconciler.findings import Trouble


def on_cgroup_v2(cluster: Reconciled) -> dict[str, object]:
    """The values of a node set that put it there. It skips the checks if there is no such node."""
    settings = cluster.settings
    if not settings.in_lab:
        with host_for(settings.image, settings.prefix, in_lab=False) as host:
            if host.run("test -e /sys/fs/cgroup/cgroup.controllers").code:
                skip("This cluster's nodes have no cgroup v2.")
        return {}
    try:
        node = cluster.cleanup.enter_context(cgroup_v2_node(settings.image))
    except Trouble as trouble:
        # The private engine can always have such a node, so there this is an error.
        if Lab.current().offline:
            raise
        skip(f"{trouble} {trouble.fix}")
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    return {"affinity": {"nodeAffinity": required}, "tolerations": [TOLERATION]}
