"""One cluster's life: it gets its components while a job runs, and then a new release of Slurm."""

import json
import re
from pathlib import Path

import pytest

from conformance.driver import run
from reconciler.slurm.queue import parse_queue, squeue
from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster

pytestmark = pytest.mark.long

MANUAL = Path(__file__).parents[2] / "docs/how-to/backup.md"
SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}
JWT_KEY = "a key that is only for this test, and long enough"


def image(name):
    return {"spec": {"slurmImage": {"repository": name, "tag": None}}}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "grow") as cluster:
        cluster.edit("cluster.yaml", {"slurm": "24.11"})
        old = image(lab.load(lab.image("24.11")))
        cluster.deploy(values={"slurmCluster": old, "compute": {"nodes": {"cpu": {"replicas": 1}}}})
        yield cluster


def state_of(cluster, job):
    return cluster.sh(f"sacct -nPX -j {job} -o state", check=False)


def test_an_older_squeue_tells_which_jobs_take_whole_nodes(cluster):
    ids = [cluster.submit(f"--hold {each}") for each in ("", "--exclusive", "--exclusive=user")]
    found = {job.id: job.takes_whole_nodes for job in parse_queue(cluster.sh(squeue("<>")), "<>")}
    cluster.sh(f"scancel {' '.join(ids)}")
    assert [found[id] for id in ids] == [False, True, False]


def test_accounting_comes_under_a_running_job_and_slurmdbd_is_upgraded_first(cluster, lab):
    job = cluster.start_job()
    cluster.kubectl("create", "secret", "generic", "jwt", f"--from-literal=jwt.key={JWT_KEY}")
    database = {"image": {"repository": lab.image()}, "persistence": {"size": "1Gi"}, "resources": SMALL}
    cluster.edit("cluster.yaml", {"accounts": {"physics": {"config": {"Fairshare": 7}}}})
    cluster.deploy(
        values={
            "accounting": {"enabled": True, "resources": SMALL},
            "database": {"mysqlCluster": database},
            "jwt": {"existingSecret": "jwt"},
        }
    )
    assert cluster.jobs()[job] == "RUNNING"
    assert cluster.sh("cat /etc/jwt/jwt.key") == JWT_KEY
    cluster.sh(f"scancel {job}")
    ended = cluster.submit(command="true")
    cluster.eventually(lambda: state_of(cluster, ended) == "COMPLETED", "a record")

    cluster.edit("cluster.yaml", {"slurm": "26.05"})
    cluster.deploy(values={"slurmCluster": image(lab.load(lab.image("26.05")))})

    pods = {
        each["metadata"]["name"]: each
        for each in json.loads(cluster.kubectl("get", "pods", "-ojson"))["items"]
    }
    times = []
    for part in ("accounting", "controller", "cpu"):
        pod = pods[f"{cluster.name}-{part}-0"]
        started = pod["status"]["containerStatuses"][0]["state"]["running"]["startedAt"]
        times += [pod["metadata"]["creationTimestamp"], started]
        assert pod["spec"]["containers"][0]["image"] == lab.image("26.05")
    assert times == sorted(times)
    assert state_of(cluster, ended) == "COMPLETED"
    assert cluster.sh("sacctmgr -nP show associations account=physics format=share") == "7"


def test_the_upgrade_has_left_a_backup_from_before_it(cluster):
    steps = re.search(r"(?s)```sh\n(\(umask 077.*?)```", MANUAL.read_text())[1]
    said = run("sh", "-ec", f"cd {cluster.work.parent}\n{steps.replace('prod', cluster.name)}")
    assert ("state of Slurm 24.11" in said, "database of Slurm 24.11" in said) == (True, True)


def test_slurmdbd_alone_is_not_taken_back(cluster, lab):
    status = cluster.settled(
        cluster.push(values={"accounting": {"image": {"repository": lab.image("24.11")}}})
    )
    assert (status.state, {each.id for each in errors(status)}) == (
        State.HELD,
        {"slurm-downgrade", "upgrade-order"},
    )
    cluster.edit("values.yaml", {"accounting": {"image": None}})


def test_a_login_pod_that_cannot_start_is_rolled_back_with_sshds_words(cluster):
    login = {"enabled": True, "sshdConfig": {"NoSuchOption": 1}, "common": {"pod": {"resources": SMALL}}}

    status = cluster.settled(cluster.push(values={"login": login}))

    assert (status.state, status.findings[0].id) == (State.ROLLED_BACK, "component-down")
    assert "NoSuchOption" in status.findings[0].message
    assert f"{cluster.name}-login" not in cluster.kubectl("get", "statefulsets")
