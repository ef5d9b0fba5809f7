"""Clusters behind the stand-in operator."""

from fixtures.stand_in_operator import crusoe
from fixtures.stand_in_operator.crds import API
from reconciler.kube.ref import Ref

# Unlike the cluster's own name, so that no test passes by deriving it.
CONTROLLER = "slurm-prod"


def provision(kube, namespace, image="slurm", **options):
    """Returns the address of the Controller."""
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for each in crusoe.provisioned(namespace, CONTROLLER, image, **options):
        kube.create(each)
    return Ref(API, "Controller", namespace, CONTROLLER)


def extra_conf(kube, ref):
    return kube.get(ref)["spec"]["extraConf"]


def set_extra_conf(kube, ref, text):
    kube.patch(ref, {"spec": {"extraConf": text}})
