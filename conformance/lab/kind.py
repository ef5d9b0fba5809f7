"""The lab's kind cluster."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from conformance.lab import images
from conformance.lab.offline import cluster as offline
from conformance.lab.programs import run, step
from conformance.lab.running import CLUSTER, Lab
from conformance.lab.signals import ignore_signals

_SOLE = {"extraArgs": {"leader-elect": "false"}}  # On a busy machine a lost lease would restart them.
_KUBEADM_PATCHES: list[dict[str, Any]] = [
    {"kind": "KubeletConfiguration", "maxPods": 250},
    {
        "kind": "ClusterConfiguration",
        "controllerManager": _SOLE,
        "scheduler": _SOLE,
        "etcd": {"local": {"extraArgs": {"unsafe-no-fsync": "true"}}},  # The data ends with the lab.
    },
]


def _config(lab: Lab, workers: int) -> dict[str, Any]:
    patches = _KUBEADM_PATCHES + (offline.KUBEADM_PATCHES if lab.offline else [])
    return {
        "apiVersion": "kind.x-k8s.io/v1alpha4",
        "kind": "Cluster",
        "name": CLUSTER,
        "nodes": [{"role": "control-plane"}, *[{"role": "worker"}] * workers],
        "networking": {"disableDefaultCNI": lab.offline},
        "kubeadmConfigPatches": [json.dumps(patch) for patch in patches],
    }


@contextmanager
def kind_cluster(lab: Lab, node_image: str, workers: int) -> Iterator[None]:
    """A cluster with its nodes ready, its DNS answering and the lab's Slurm image loaded."""
    kubeconfig = f"--kubeconfig={lab.kubeconfig}"
    delete = ("kind", "delete", "cluster", f"--name={CLUSTER}", kubeconfig)
    run(*delete)  # One that a killed lab left.
    try:
        with step("Starting kind"):
            config = json.dumps(_config(lab, workers))
            run("kind", "create", "cluster", f"--image={node_image}", kubeconfig, "--config=-", stdin=config)
            lab.kubectl("--namespace=kube-system", "scale", "deployment/coredns", "--replicas=1")
        lab.load(images.LAB_IMAGE, lab.image())
        with step("Waiting for the nodes and DNS"):
            if lab.offline:
                offline.route_pods(lab)
            lab.kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=5m")
            lab.kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns", "--timeout=5m")
        yield
    finally:
        ignore_signals()
        run(*delete)
