"""Users, accounts and QoS from cluster.yaml under Slinky's operator, and the order of new images."""

import shlex
from datetime import datetime

import pytest

from conformance.driver import run
from conformance.subjects.database import start_database
from reconciler.state.status import State
from tests.support.clusters import errors
from tests.support.slinky import EXTRA_CONF, cpu, either_operator, operated_cluster

pytestmark = pytest.mark.long


@either_operator
def cluster(request, lab, tmp_path_factory):
    with operated_cluster(request, lab, tmp_path_factory, "books") as cluster:
        image = lab.image_for_slinky()
        start_database(cluster, image)
        cluster.begin(image, "1.2", replicas=1)
        login = {
            "login": cluster.image,
            "initconf": cluster.image,
            "service": {"spec": {"type": "ClusterIP"}},
        }
        values = {
            "accounting": {"enabled": True, "slurmdbd": cluster.image},
            "controller": {"extraConf": f"{EXTRA_CONF}AccountingStorageEnforce=associations,limits,qos\n"},
            "loginsets": {"a": login},
            # slurmctld can't start before this QoS is there, and only its pod has sacctmgr.
            "partitions": {"all": {"configMap": {"QOS": "floor"}}},
        }
        cluster.edit("cluster.yaml", {"qos": {"floor": {"MaxJobsPerUser": 8}}, "accounts": {"physics": {}}})
        cluster.deploy(values=values)
        yield cluster


def ssh(cluster, script):
    options = "-o BatchMode=yes -o StrictHostKeyChecking=no -o LogLevel=error -o ConnectionAttempts=10"
    options += " -o UserKnownHostsFile=/dev/null"
    command = f"ssh {options} -i /tmp/key ada@{cluster.full_name}-login-a {shlex.quote(script)} 2>&1"
    return cluster.sh(command, cluster.pod_of("cpu-0"), check=False)


def test_a_partition_has_its_qos_from_the_first_commit(cluster):
    assert "QoS=floor" in cluster.sh("scontrol show partition all")
    assert "physics" in cluster.sh("sacctmgr -nP show accounts format=account").split()


def test_the_probe_runs_although_the_controllers_user_has_no_account(cluster):
    status = cluster.settled(cluster.push(values={"prologScripts": {"a": "#!/bin/sh\nexit 1\n"}}))

    assert (status.state, errors(status)[0].id) == (State.ROLLED_BACK, "jobs-fail"), cluster.diagnostics()
    assert not {"probe-refused", "gate-refused"} & {each.id for each in status.findings}
    cluster.deploy(values={"prologScripts": None})


def test_a_declared_user_logs_in_and_runs_a_job_with_no_pod_restarted(cluster):
    key = cluster.sh(
        "ssh-keygen -q -t ed25519 -N '' -f /tmp/key && cat /tmp/key.pub", cluster.pod_of("cpu-0")
    )
    before = cluster.incarnations()
    assert "Permission denied" in ssh(cluster, "true")

    cluster.edit("cluster.yaml", {"users": {"ada": {"uid": 2001, "sshKeys": [key], "accounts": ["physics"]}}})
    cluster.deploy()

    assert ssh(cluster, "srun id").startswith("uid=2001(ada) gid=2001(ada)")
    recorded = "sacct -nPX --allusers -o account,state"
    cluster.eventually(lambda: "physics|COMPLETED" in cluster.sh(recorded), "the job's record")
    assert cluster.incarnations() == before


def test_a_login_pod_is_not_replaced_under_an_srun(cluster):
    ssh(cluster, "nohup srun sh -c 'until [ -e /tmp/done ]; do sleep 0.2; done' >/dev/null 2>&1 &")
    cluster.eventually(lambda: "RUNNING" in cluster.jobs().values(), "the job to run")

    for change in ({"replicas": 0}, {"replicas": 1, "extraSshdConfig": "ClientAliveInterval 30"}):
        revision = cluster.push(values={"loginsets": {"a": change}})
        assert [each.id for each in errors(cluster.settled(revision))] == ["login-in-use"]

    cluster.sh("touch /tmp/done", cluster.pod_of("cpu-0"))
    cluster.reaches(State.LIVE, revision)
    logins = cluster.kube.list("v1", "Pod", cluster.namespace, labels="app.kubernetes.io/name=login")
    [pod] = [each["metadata"]["name"] for each in logins if "deletionTimestamp" not in each["metadata"]]
    assert "ClientAliveInterval 30" in cluster.sh("cat /etc/ssh/sshd_config", pod)
    cluster.eventually(lambda: ssh(cluster, "id -un") == "ada", "ada to be known in the new pod")


def test_a_user_with_a_job_is_kept_although_the_controllers_pod_knows_no_users(cluster):
    job = ssh(cluster, "sbatch --parsable --hold --wrap true")
    settings = (cluster.spec / "cluster.yaml").read_text()
    cluster.edit("cluster.yaml", {"users": None})

    held = cluster.settled(cluster.push())

    assert {each.id for each in errors(held)} == {"user-in-use", "entry-in-use"}
    assert all(f"job {job} (ada" in each.message for each in errors(held))
    cluster.deploy({"cluster.yaml": settings})
    cluster.sh(f"scancel {job}")


def test_a_removed_user_loses_the_login_and_the_association(cluster):
    cluster.edit("cluster.yaml", {"users": None})
    cluster.deploy()

    assert "Permission denied" in ssh(cluster, "true")
    assert "ada" not in cluster.sh("sacctmgr -nP show associations format=user")


def test_a_slurmdbd_that_cannot_start_is_rolled_back_and_the_old_one_returns(cluster):
    status = cluster.settled(cluster.push(values={"accounting": {"slurmdbd": {"command": ["false"]}}}))

    assert (status.state, errors(status)[0].id) == (State.ROLLED_BACK, "pod-not-running"), (
        cluster.diagnostics()
    )
    cluster.deploy(values={"accounting": {"slurmdbd": {"command": None}}})
    cluster.eventually(lambda: cluster.sh("sacctmgr -nP show qos floor", check=False), "slurmdbd to answer")


def test_new_images_reach_slurmdbd_then_slurmctld_then_the_workers(cluster, lab):
    run("docker", "tag", cluster.image["image"], tag := f"{cluster.image['image']}-next")
    image = {"image": lab.load(tag)}

    cluster.deploy(
        values={"accounting": {"slurmdbd": image}, "controller": {"slurmctld": image}} | cpu(slurmd=image)
    )

    def started(pod):
        said = cluster.kubectl(
            "get", "pod", pod, "-ojsonpath={.status.containerStatuses[0].state..startedAt}"
        )
        return datetime.fromisoformat(said)

    def made(pod):
        return datetime.fromisoformat(cluster.kubectl("get", "pod", pod, "-ojsonpath={..creationTimestamp}"))

    assert started(f"{cluster.full_name}-accounting-0") <= made(cluster.controller_pod)
    assert started(cluster.controller_pod) <= made(cluster.pod_of("cpu-0"))
