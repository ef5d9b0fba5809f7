"""Has a release make a cluster of each target in the lab, and saves what it stored.

slurmcd lab run -- python -m tests.released.record COMMIT [TARGET]...
"""

import json
import os
import secrets
import shutil
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from conformance.driver import Cluster
from conformance.lab.images import LAB_IMAGE
from conformance.lab.running import Lab
from fixtures.stand_in_operator.loop import StandInOperator
from tests.support.charts import stand_ins, template
from tests.support.clusters import node_set
from tests.support.operated import CONTROLLER, provision
from tests.support.released import installed
from tests.support.stored import TARGETS, Stored

SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}
FILES = {
    "files/x.conf": "color=#ff0000\n",
    "files/prolog.d/10-mark.sh": "#!/bin/sh\n# Marks it.\ntouch /tmp/mark\n",
}
NONCE = template("Secret", "nonce", "stringData:\n  nonce: {{ randAlpha 8 | quote }}")


class OldCluster(Cluster):
    def __init__(self, folder, name, release):
        # Git turns this into the local repository, so that no path is stored. The last --repo counts.
        self.url = f"https://git.example/{name}.git"
        super().__init__(folder, name, ["--repo", self.url])
        self.release, self.program = release, release.program
        os.environ.update(
            GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0=f"url.{self.remote}.insteadOf", GIT_CONFIG_VALUE_0=self.url
        )

    def commit(self, state, files=None, values=None, flags=()):
        revision = self.push(files, values)
        self.stop_daemon()
        self.start_daemon(*flags)
        done = self.release.slurmcd("status", self.name, "--wait", revision, "--timeout=240")
        assert done.stdout.startswith(f"{self.name}: {state} "), f"{done.stdout}\n{self.diagnostics()}"


@contextmanager
def native(cluster):
    """Live, at a commit of comments that only the branch's ConfigMap knows of."""
    settings = {
        "qos": {"high": {"Priority": 100}},
        "accounts": {"science": {}, "physics": {"parent": "science", "config": {"QOS": "normal,high"}}},
        "groups": {"admins": {"gid": 3001, "sudo": True}},
        "users": {"ada": {"uid": 2001, "groups": ["admins"], "accounts": ["physics"]}},
        "topology": {"labels": ["example.com/row", "example.com/rack"], "blockLabel": "example.com/rack"},
    }
    database = {"image": {"repository": LAB_IMAGE}, "persistence": {"size": "1Gi"}, "resources": SMALL}
    values = {
        "accounting": {"enabled": True, "resources": SMALL},
        "database": {"mysqlCluster": database},
        "login": {"enabled": True, "common": {"pod": {"resources": SMALL}, "service": {"type": "ClusterIP"}}},
        "rest": {"enabled": True, "resources": SMALL},
    }
    cluster.edit("cluster.yaml", settings)
    cluster.commit("Live", FILES, values)
    for number, rack in enumerate("ab"):
        pod = f"{cluster.name}-cpu-{number}"
        cluster.kubectl("label", "pod", pod, "example.com/row=r", f"example.com/rack={rack}")
    cluster.eventually(lambda: "LG-r-b" in cluster.sh("scontrol show topology tree", check=False), "the tree")
    cluster.commit("Rejected", {"extra.conf": "MaxJobCount=20000 KillWait=45\n"})
    cluster.commit("Live", {"extra.conf": "MaxJobCount=20000\nKillWait=45\n"})
    cluster.commit("Live", {"extra.conf": "MaxJobCount=20000\nKillWait=45  # Seconds.\n"})
    yield


@contextmanager
def slinky(cluster):
    """Held, for the removal of a partition with a job in it."""
    topology = f"SwitchName=leaf Nodes={cluster.name}-cpu-0\n"
    files = FILES | {"cluster.yaml": "target: slinky\n", "files/topology.conf": topology}
    with StandInOperator(cluster.kube, cluster.namespace, "1.2"):
        image = {"repository": Lab.current().image_for_slinky(), "tag": None}
        cluster.edit("values.yaml", {"slurmCluster": {"spec": {"slurmImage": image}}})
        cluster.commit("Live", files, node_set(replicas=1))
        cluster.commit("Live", {"extra.conf": "PartitionName=spare Nodes=ALL\n"})
        cluster.start_job("--partition=spare")
        cluster.commit("Held", {"extra.conf": "KillWait=45\n"})
        yield


@contextmanager
def managed(cluster):
    """RolledBack, since the image has no job_submit.lua."""
    with StandInOperator(cluster.kube, cluster.namespace, "1.0"):
        provision(cluster.kube, cluster.namespace, Lab.current().image_for_slinky())
        pod = f"{CONTROLLER}-controller-0"
        cluster.eventually(lambda: "idle" in cluster.sh("sinfo -h -o %t", pod, check=False), "a worker")
        files = {"cluster.yaml": 'target: managed\nslurm: "26.05"\n', "values.yaml": None}
        cluster.commit("Live", files | {"extra.conf": "MaxJobCount=20000\n"})
        lines = "MaxJobCount=20000\nKillWait=45\n"
        cluster.commit("Live", {"extra.conf": lines})
        cluster.commit(
            "RolledBack", {"extra.conf": f"{lines}JobSubmitPlugins=lua\n"}, flags=["--no-preflight"]
        )
        yield


@contextmanager
def helm(cluster):
    """Rejected. A release holds what its charts generate, so here that is a nonce and not Slurm's key."""
    group = "released.slurmcd.io"
    files = {
        path: text.replace("fixtures.slurmcd.io", group) for path, text in stand_ins(cluster.name).items()
    } | {"charts/stand-in-slurm/templates/key.yaml": NONCE, "extra.conf": None}
    cluster.kube.ensure_namespace(cluster.namespace)
    cluster.kubectl(
        "create", "secret", "generic", "slurm-key", f"--from-literal=slurm.key={secrets.token_hex()}"
    )
    try:
        cluster.commit("Live", files)
        cluster.commit("Live", values={"slurmConfig": {"KillWait": 45}})
        cluster.commit("Rejected", values={"slurmConfig": {"KillWait": "soon"}})
        yield
    finally:
        cluster.stop_daemon()
        others = f"namespace/{cluster.name}-op", f"crd/standinclusters.{group}"
        cluster.kubectl("delete", "--wait=false", "--ignore-not-found", *others)


def as_written(found):
    """Less what the API server adds."""
    kept = ("name", "namespace", "labels", "annotations")
    return found | {"metadata": {key: value for key, value in found["metadata"].items() if key in kept}}


def branches(cluster):
    found = cluster.kube.list("v1", "ConfigMap", labels="slurmcd.io/tip")
    return [each for each in found if cluster.url in each["data"]["tip.json"]]


def answers(cluster):
    calls = [[command, cluster.name] for command in ("status", "history", "topology")]
    calls += [[*call, "--format", "json"] for call in calls[:2]]
    done = {" ".join(call): cluster.release.slurmcd(*call) for call in calls}
    return {
        call: {
            "exit": each.returncode,
            "stdout": each.stdout.splitlines(),
            "stderr": each.stderr.splitlines(),
        }
        for call, each in done.items()
    }


def save(cluster, folder):
    [record] = cluster.kube.list("v1", "ConfigMap", cluster.namespace, labels="slurmcd.io/record")
    releases = cluster.kube.list("v1", "Secret", cluster.namespace, labels="slurmcd.io/release-of")
    [branch] = branches(cluster)
    files = {
        "record.json": as_written(record),
        "releases.json": [as_written(each) for each in releases],
        "branch.json": as_written(branch),
        "answers.json": answers(cluster),
    }
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")

    shown = cluster.release.slurmcd("status", cluster.name, "--format=json").stdout
    live = json.loads(shown)["clusters"][0]["liveRevision"]
    for path in cluster.git("diff", "--name-only", live, "HEAD").splitlines():
        (folder / "pushed" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(cluster.work / path, folder / "pushed" / path)
    cluster.git("read-tree", "--reset", "-u", live)
    shutil.copytree(cluster.work / "clusters", folder / "live" / "clusters")


def record(stored):
    story = {"native": native, "slinky": slinky, "managed": managed, "helm": helm}[stored.target]
    with tempfile.TemporaryDirectory() as scratch:
        cluster = OldCluster(Path(scratch), stored.name, installed(stored.commit))
        try:
            with cluster, story(cluster):
                cluster.stop_daemon()
                save(cluster, stored.folder)
        finally:
            for each in branches(cluster):
                cluster.kubectl("delete", "configmap", "--namespace=slurmcd", each["metadata"]["name"])


if __name__ == "__main__":
    os.environ["KUBECONFIG"] = str(Lab.current().kubeconfig)
    for target in sys.argv[2:] or TARGETS:
        record(Stored(sys.argv[1][:7], target))
