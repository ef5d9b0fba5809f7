"""The daemon in the cluster: from its own image, under its own roles, following a Git server in a pod."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from conformance.driver import SLURMCD, run
from conformance.subjects.sharing import guests_of
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.ref import Ref
from reconciler.kube.shells import run_once
from reconciler.state.status import State
from tests.support.clusters import new_cluster, node_set
from tests.support.waiting import eventually

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]
GIT_SERVER = "git init -q --bare /tmp/fleet.git && exec git daemon --export-all --base-path=/tmp"
SEND_HOOK = """
import hmac, sys, urllib.request as web
proof = hmac.new(b"s3cret", b"{}", "sha256").hexdigest()
web.urlopen(web.Request(sys.argv[1], b"{}", {"X-Hub-Signature-256": "sha256=" + proof}))
"""
# The daemon is the one child of the init process.
SIGNAL = "kill -{} $(grep -l '^PPid:.1$' /proc/[0-9]*/status | cut -d/ -f3)"


class Installed:
    def __init__(self, lab, cluster):
        self.lab, self.cluster, self.home = lab, cluster, f"{cluster.name}-home"
        self.kube = Clients(kubeconfig=lab.kubeconfig).get()

    def kubectl(self, *arguments, stdin=""):
        return self.lab.kubectl("--namespace", self.home, *arguments, stdin=stdin)

    def serve_git(self, image):
        self.kubectl("create", "namespace", self.home)
        self.kubectl(
            "run", "git", f"--image={image}", "--command", "--", "tini", "--", "sh", "-c", GIT_SERVER
        )
        self.kubectl("expose", "pod", "git", "--port=9418")
        self.kubectl("wait", "--for=condition=Ready", "pod/git", "--timeout=300s")
        self.cluster.git("config", "protocol.ext.allow", "always")
        self.cluster.git(
            "remote", "set-url", "origin", f"ext::kubectl -n {self.home} exec -i git -- %S /tmp/fleet.git"
        )

    def install(self, image):
        self.kubectl("create", "secret", "generic", "slurmcd", "--from-literal=webhook-secret=s3cret")
        self.image = image
        self.apply()

    def apply(self, *more):
        options = (
            f"--image={self.image}",
            f"--namespace={self.home}",
            f"--manage={self.cluster.namespace}",
            *more,
        )
        manifests = run(*SLURMCD, "install", "--repo=git://git/fleet.git", *options, "--", "--poll=3600")
        self.lab.kubectl("apply", "--filename=-", stdin=manifests)
        self.kubectl("rollout", "status", "deployment/slurmcd", "--timeout=300s")

    def remove(self):
        with suppress(Trouble):  # For pytest to show after a failure.
            print(self.kubectl("logs", "--selector=app.kubernetes.io/name=slurmcd", "--prefix", "--tail=30"))
        self.kubectl("delete", "namespace", self.home, "--wait=false", "--ignore-not-found")
        roles = (f"slurmcd:{self.home}:{role}" for role in ("watch", "manage", "schedule"))
        self.kubectl("delete", "clusterrole,clusterrolebinding", *roles, "--ignore-not-found")

    def replicas(self):
        """The leader's pod, and the standby's."""
        lease = self.kube.get(Ref("coordination.k8s.io/v1", "Lease", self.home, "slurmcd"))
        pods = self.kube.list("v1", "Pod", self.home, labels="app.kubernetes.io/name=slurmcd")
        return sorted(pods, key=lambda pod: not lease["spec"]["holderIdentity"].startswith(name_of(pod)))

    def hook(self, pod):
        self.kubectl(
            "exec", "git", "--", "python3", "-c", SEND_HOOK, f"http://{pod['status']['podIP']}:8080/webhook"
        )

    def signal(self, pod, name):
        self.kubectl("exec", name_of(pod), "--", "sh", "-c", SIGNAL.format(name))

    def log(self, pod):
        return self.kubectl("logs", name_of(pod))

    def events(self, pod):
        return [json.loads(line) for line in self.log(pod).splitlines()]


def name_of(pod):
    return pod["metadata"]["name"]


@pytest.fixture(scope="module")
def installed(lab, tmp_path_factory):
    image = lab.load(lab.build("localhost/slurmcd:test", ROOT / "images/daemon/Dockerfile", ROOT))
    with new_cluster(lab, tmp_path_factory, "installed") as cluster:
        installed = Installed(lab, cluster)
        try:
            installed.serve_git(image)
            revision = cluster.push(values=node_set(replicas=1))
            installed.install(image)
            assert cluster.settled(revision).state is State.LIVE
            yield installed
        finally:
            installed.remove()


def test_a_webhook_to_either_replica_takes_a_push_to_live(installed):
    cluster = installed.cluster
    for count, pod in zip(("20000", "30000"), installed.replicas(), strict=True):
        revision = cluster.push({"extra.conf": f"MaxJobCount={count}\n"})
        installed.hook(pod)
        assert cluster.settled(revision).state is State.LIVE
        assert cluster.config()["MaxJobCount"] == count
    assert "forbidden" not in installed.log(installed.replicas()[0])


def test_it_binds_pods_only_once_it_is_given_the_rights(lab, installed):
    cluster = installed.cluster
    cluster.edit("cluster.yaml", {"podOwners": {cluster.namespace: {"users": ["root"]}}})
    revision = cluster.push(values={"scheduler": {"enabled": True}})
    installed.hook(installed.replicas()[0])
    assert "scheduler-lacks-rights" in [each.id for each in cluster.settled(revision).findings]
    with guests_of(cluster, lab.image()) as guests:
        assert "--schedule-pods" in guests.await_event(guests.pod("guest"), "SlurmPodRefused")

        installed.apply(f"--schedule-pods={cluster.namespace}")

        guests.await_running("guest")
        cluster.sh(f"scancel {guests.job_of('guest')}")
        guests.await_gone("guest")
        [member] = cluster.eventually(lambda: guests.members(guests.gang("gang", 1)), "the Job's Pod")
        guests.await_running(name_of(member))
    assert "forbidden" not in installed.log(installed.replicas()[0])


def test_the_standby_finishes_the_pass_of_a_leader_that_hangs(installed):
    cluster = installed.cluster
    job = cluster.start_job()
    leader, standby = installed.replicas()
    # The new worker can't start until its volume exists, which keeps the pass under way.
    gated = {
        "enabled": True,
        "replicas": 1,
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        "volumes": [{"name": "gate", "configMap": {"name": "gate"}}],
        "volumeMounts": [{"name": "gate", "mountPath": "/gate"}],
    }
    revision = cluster.push({"extra.conf": "MaxJobCount=40000\n"}, {"compute": {"nodes": {"gated": gated}}})
    installed.hook(leader)
    worker = Ref("v1", "Pod", cluster.namespace, f"{cluster.name}-gated-0")
    cluster.eventually(lambda: installed.kube.get(worker), "the new worker's pod")
    installed.signal(leader, "STOP")
    cluster.kubectl("create", "configmap", "gate")

    assert cluster.settled(revision).state is State.LIVE
    assert name_of(installed.replicas()[0]) == name_of(standby)
    assert (cluster.config()["MaxJobCount"], len(cluster.nodes()), cluster.jobs()[job]) == (
        "40000",
        2,
        "RUNNING",
    )
    installed.signal(leader, "CONT")
    eventually(lambda: installed.events(leader)[-1]["event"] in ("standby", "lease-recovered"))
    assert ("Live", revision) not in [
        (e.get("state"), e.get("desiredRevision")) for e in installed.events(leader)
    ]


def test_execs_and_reads_share_a_client_at_once(installed):
    ref = Ref("v1", "Pod", installed.home, "git")
    pod = installed.kube.get(ref)
    with ThreadPoolExecutor(4) as pool:
        execs = [pool.submit(run_once, installed.kube, pod, "git", f"echo {n}") for n in range(8)]
        while not all(each.done() for each in execs):
            assert name_of(installed.kube.get(ref)) == "git"
    assert [each.result().out for each in execs] == [f"{n}\n" for n in range(8)]
