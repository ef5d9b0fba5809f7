"""What the other tests take for granted of the lab's cluster."""

import json
import secrets

import pytest

from conformance.lab.cgroup_v2 import TOLERATION, cgroup_v2_node
from conformance.lab.images import LAB_IMAGE
from conformance.lab.programs import wait_until


@pytest.fixture
def kubectl(lab):
    namespace = f"lab-{secrets.token_hex(4)}"
    lab.kubectl("create", "namespace", namespace)

    def in_namespace(*arguments, **options):
        return lab.kubectl(f"--namespace={namespace}", *arguments, **options)

    wait_until(lambda: in_namespace("get", "serviceaccounts"), "the default account")
    yield in_namespace
    lab.kubectl("delete", "namespace", namespace, "--wait=false")


def output_of(kubectl, name, script, container=(), **spec):
    main = {"name": "main", "image": LAB_IMAGE, "command": ["sh", "-ec", script], **dict(container)}
    spec = {"restartPolicy": "Never", "containers": [main], **spec}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}
    kubectl("create", "-f-", stdin=json.dumps(pod))
    phase = ("get", "pod", name, "-o=jsonpath={.status.phase}")
    wait_until(lambda: kubectl(*phase) in ("Succeeded", "Failed"), f"the pod {name} to end", interval=1)
    return kubectl("logs", name).strip()


def test_a_pod_finds_a_service_by_name(lab, kubectl):
    address = lab.kubectl("get", "service", "kubernetes", "-o=jsonpath={.spec.clusterIP}")
    assert output_of(kubectl, "asker", "getent hosts kubernetes.default").split()[0] == address


def test_a_claim_binds_keeps_its_data_and_is_cleaned_up(lab, kubectl):
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": wanted,
    }
    kubectl("create", "-f-", stdin=json.dumps(claim))
    mounted = {
        "container": {"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "securityContext": {"runAsUser": 1234},
    }
    assert output_of(kubectl, "writer", "echo kept >/data/file", **mounted) == ""
    assert output_of(kubectl, "reader", "cat /data/file", **mounted) == "kept"

    volume = kubectl("get", "pvc", "data", "-o=jsonpath={.spec.volumeName}")
    assert lab.kubectl("get", "pv", volume)
    kubectl("delete", "pod/writer", "pod/reader", "pvc/data")
    wait_until(lambda: not lab.kubectl("get", "pv", volume, "--ignore-not-found"), "the volume to go")


def test_a_node_has_room_for_250_pods(lab):
    assert lab.kubectl("get", "node", lab.nodes()[0], "-o=jsonpath={.status.capacity.pods}") == "250"


@pytest.mark.long
def test_the_cgroup_v2_node_lets_a_pod_lower_its_oom_score_and_use_dns(kubectl):
    script = """stat -fc %T /sys/fs/cgroup
        echo -999 >/proc/self/oom_score_adj && cat /proc/self/oom_score_adj
        until getent hosts kubernetes.default >/dev/null; do sleep 1; done; echo found"""
    with cgroup_v2_node() as node:
        said = output_of(
            kubectl,
            "probe",
            script,
            container={"securityContext": {"capabilities": {"add": ["SYS_RESOURCE"]}}},
            nodeSelector={"kubernetes.io/hostname": node},
            tolerations=[TOLERATION],
        )
    assert said.split() == ["cgroup2fs", "-999", "found"]
