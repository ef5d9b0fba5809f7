"""Until it is replaced, an old worker runs no script that may need the new pod."""

import pytest

from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, new_cluster, node_set, release_job

pytestmark = pytest.mark.long

NEEDS_THE_MOUNT = "#!/bin/sh\ncat /licence/key >>/tmp/ran-{}\n"
WITHOUT_IT = "#!/bin/sh\necho old >>/tmp/ran-epilog\n"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "both") as cluster:
        cluster.deploy({"files/epilog.d/10.sh": WITHOUT_IT})
        cluster.busy, cluster.idle = (f"{cluster.name}-cpu-{ordinal}" for ordinal in (0, 1))
        yield cluster


def mounting(secret):
    volume = {"name": "x", "secret": {"secretName": secret, "defaultMode": 0o755}}
    return node_set(volumes=[volume], volumeMounts=[{"name": "x", "mountPath": "/licence"}])


def has_no_trace_of_a_failure(cluster):
    return not cluster.sh("sinfo -h -R") and set(cluster.jobs().values()) == {"COMPLETED"}


def test_an_old_pod_keeps_the_scripts_that_fit_it_and_gets_the_new_users(cluster):
    cluster.kubectl("create", "secret", "generic", "licence", "--from-literal=key=new")
    job = cluster.start_job(f"-w {cluster.busy}", f"{UNTIL_RELEASED}; srun true")
    files = {
        "files/prolog.d/10.sh": NEEDS_THE_MOUNT.format("prolog"),
        "files/epilog.d/10.sh": NEEDS_THE_MOUNT.format("epilog"),
        "files/task.sh": NEEDS_THE_MOUNT.format("task"),
    }
    cluster.edit("cluster.yaml", {"users": {"ada": {"uid": 2001}}})
    cluster.push(files, mounting("licence"))
    cluster.eventually(lambda: f"which runs job {job} " in cluster.status().message, "the last old pod")
    revision = cluster.push({"extra.conf": "TaskProlog=/etc/slurm/task.sh\n"})
    cluster.eventually(lambda: cluster.config()["TaskProlog"] == "/etc/slurm/task.sh", "the second commit")

    assert (
        cluster.sh("cat /etc/slurm/epilog.d/*; ls /etc/slurm/prolog.d", cluster.busy, False)
        == WITHOUT_IT.strip()
    )
    assert cluster.sh("id -u ada", cluster.busy) == "2001"
    release_job(cluster, job)

    assert cluster.settled(revision).state is State.LIVE
    assert cluster.await_end(cluster.submit("--nodes=2", "srun true")) == "COMPLETED"
    for worker in (cluster.busy, cluster.idle):
        assert cluster.sh("grep -l new /tmp/ran-*", worker).split() == [
            f"/tmp/ran-{each}" for each in ("epilog", "prolog", "task")
        ]
    assert has_no_trace_of_a_failure(cluster)


def test_a_script_that_only_the_new_pod_has_waits_until_no_old_one_has_a_job(cluster):
    script = "--from-literal=epilog=#!/bin/sh\ntouch /tmp/ran-mounted"
    cluster.kubectl("create", "secret", "generic", "more", "--from-literal=key=new", script)
    job = cluster.start_job(f"-w {cluster.busy}", UNTIL_RELEASED)
    revision = cluster.push({"extra.conf": "Epilog=/licence/epilog\n"}, mounting("more"))
    [hold] = errors(cluster.reaches(State.HELD, revision))
    assert (hold.id, hold.file.rpartition("/")[2], hold.line) == ("script-ahead-of-pods", "extra.conf", 1)

    assert cluster.slurmcd("approve", cluster.name, "--revision", revision).returncode == 0
    cluster.eventually(lambda: f"which runs job {job} " in cluster.status().message, "the drain")
    queued = cluster.submit(f"-w {cluster.idle}", "true")
    assert "/licence/epilog" not in cluster.sh("scontrol show config")
    release_job(cluster, job)

    cluster.reaches(State.LIVE, revision)
    assert cluster.await_end(queued) == "COMPLETED"
    cluster.eventually(lambda: cluster.sh("ls /tmp/ran-mounted", cluster.idle, False), "the new epilog")
    assert has_no_trace_of_a_failure(cluster)
