"""What kind needs beyond its usual settings when its nodes are the offline stand-ins."""

import json
from typing import Any

from conformance.lab.offline.node_image import ETCD_TAG
from conformance.lab.programs import run, wait_until
from conformance.lab.running import Lab

KUBEADM_PATCHES: list[dict[str, Any]] = [
    {"kind": "ClusterConfiguration", "etcd": {"local": {"imageTag": ETCD_TAG}}},
    # Root may lack CAP_SYS_RESOURCE, so nothing lowers its OOM score, and kubelet forgives what it can't set.
    {"kind": "KubeProxyConfiguration", "oomScoreAdj": 0},
    {
        "kind": "KubeletConfiguration",
        "oomScoreAdj": 0,
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": "/",
    },
]


def pod_routes(lab: Lab) -> dict[str, tuple[str, str]]:
    """Each node's pod range and address. A node that has no range yet is left out."""
    return {
        node["metadata"]["name"]: (node["spec"]["podCIDR"], node["status"]["addresses"][0]["address"])
        for node in json.loads(lab.kubectl("get", "nodes", "--output=json"))["items"]
        if "podCIDR" in node["spec"]
    }


def route_pods(lab: Lab) -> None:
    """Do kindnet's job: tell each node where the other nodes' pods are."""
    nodes = lab.nodes()
    wait_until(lambda: pod_routes(lab).keys() >= set(nodes), "each node's pod range")
    for other, (pods, address) in pod_routes(lab).items():
        for node in nodes:
            if node != other:
                run("docker", "exec", node, "ip", "route", "replace", pods, "via", address)
