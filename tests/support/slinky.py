"""Clusters under Slinky's operator: the real one, or else the stand-in in fixtures/."""

import copy
import json
import secrets
from contextlib import contextmanager, nullcontext

import pytest
import yaml

from conformance.driver import Cluster
from fixtures.stand_in_operator.loop import StandInOperator
from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from tests.support.clusters import new_cluster

# The real one serves every namespace, so no test with the stand-in may run beside it.
REAL = pytest.param("real", marks=pytest.mark.alone)
either_operator = pytest.fixture(scope="module", params=["stand-in", REAL])
SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}}
EXTRA_CONF = "ProctrackType=proctrack/linuxproc\nDefMemPerCPU=16\nMpiDefault=none\n"


class OfTheChart(Cluster):
    """Its values are those of Slinky's chart."""

    slinky = None

    @property
    def helm_release(self):
        """The real operator can't have two Controllers of one name, even in different namespaces."""
        return f"r{self.name[-4:]}"

    @property
    def full_name(self):
        return f"{self.helm_release}-slurm"

    @property
    def controller_pod(self):
        return f"{self.full_name}-controller-0"

    def pod_of(self, node):
        return f"{self.full_name}-worker-{node}"

    def begin(self, image, release, replicas=2):
        self.image = {"image": image}
        workers = self.node_set(release, replicas=replicas)
        values = {
            "configFiles": {"cgroup.conf": "CgroupPlugin=disabled\n"},
            "controller": dict.fromkeys(("slurmctld", "reconfigure", "logfile"), self.image)
            | {"extraConf": EXTRA_CONF, **({"inplaceReconfigure": True} if release == "1.2" else {})},
            "restapi": {"slurmrestd": self.image},
            "nodesets": {"cpu": workers, "slinky": {"enabled": False}},
            "partitions": {"all": {"enabled": True}},
        }
        settings = f'target: slinky\nslinky: "{release}"\nrelease: {self.helm_release}\n'
        text = yaml.safe_dump(json.loads(json.dumps(values)))
        self.write({"cluster.yaml": settings, "values.yaml": text, "extra.conf": ""})

    def node_set(self, release="1.2", **more):
        slurmd = self.image | {"resources": SMALL}
        fields = {"enabled": True, "replicas": 1, "scalingMode": "StatefulSet", "ordinalPadding": 0}
        fields |= {"oversubscribeNode": True} if release == "1.2" else {"taintKubeNodes": False}
        return fields | {"workloadDisruptionProtection": True, "slurmd": slurmd, "logfile": self.image} | more

    def workers(self):
        found = self.incarnations().items()
        return {name.removeprefix(self.pod_of("")): each for name, each in found if "-worker-" in name}

    def waits_for(self, words):
        self.eventually(lambda: words in self.status().message, f"the status to say {words!r}")


def cpu(**values):
    return {"nodesets": {"cpu": values}}


@contextmanager
def operated_cluster(request, lab, tmp_path_factory, stem, *daemon_flags, kind=OfTheChart, release="1.2"):
    """`request.param` says under which operator. The real one must be of that release."""
    real = request.getfixturevalue("slinky") if request.param == "real" else None
    if real and release and real.release != release:
        pytest.skip(f"This needs Slinky {release}, and {real.version} is installed.")
    with new_cluster(lab, tmp_path_factory, stem, *daemon_flags, kind=kind) as cluster:
        cluster.slinky, cluster.release = real, real.release if real else release or "1.2"
        cluster.kubectl("create", "namespace", cluster.namespace)
        with nullcontext() if real else StandInOperator(Clients().get(), cluster.namespace, cluster.release):
            yield cluster


def install_as_if_by_helm(kube, rendered, name, manager="helm"):
    """With the marks that Helm and the real chart were seen to leave."""
    labels = {"helm.sh/chart": "slurm-1.2.1", "app.kubernetes.io/managed-by": "Helm"}
    release = {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": rendered.namespace}
    keys = {"auth-slurm": "slurm.key", "auth-jwt": "jwt.key", "sssd-conf": "sssd.conf"}
    for suffix, key in keys.items():
        metadata = {"name": f"{name}-slurm-{suffix}", "namespace": rendered.namespace}
        data = {key: secrets.token_hex(64)}
        kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})
    for each in copy.deepcopy(rendered.objects):
        each["metadata"] |= {"labels": labels, "annotations": release}
        if "template" in each.get("spec", {}):
            each["spec"]["template"]["metadata"] = {"labels": labels}
            each["spec"]["template"]["spec"] |= {"imagePullSecrets": [], "priorityClassName": ""}
        kube.request("POST", kube.path(*Ref.of(each)[:3]), body=each, query=[("fieldManager", manager)])
