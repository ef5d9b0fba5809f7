"""The keys, the state and the database: a loss is named, and nothing is made anew until it is accepted."""

import re
from pathlib import Path

import pytest

from conformance.driver import run
from conformance.subjects.whole import small_accounting
from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, new_cluster, node_set, release_job

pytestmark = pytest.mark.long

RUNBOOK = Path(__file__).parents[2] / "docs/how-to/runbook.md"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "loss", "--resync=4") as cluster:
        cluster.edit("cluster.yaml", {"accounts": {"physics": {}}})
        cluster.deploy(values=small_accounting(lab.image()) | node_set(replicas=1))
        yield cluster


def await_loss(cluster, id):
    def finding():
        status = cluster.status()
        return status.state is State.DEGRADED and next(
            (each for each in errors(status) if each.id == id), None
        )

    return cluster.eventually(finding, id).message


def await_live(cluster):
    cluster.reaches(State.LIVE, cluster.git("rev-parse", "HEAD"))


def accept(cluster):
    done = cluster.slurmcd("accept-loss", cluster.name)
    assert done.returncode == 0, done.stderr


def a_job_is_recorded(cluster):
    job = cluster.submit(command="true")
    cluster.eventually(
        lambda: cluster.sh(f"sacct -nPX -j {job} -o state", check=False) == "COMPLETED", "a record"
    )


def test_a_cluster_that_is_whole_has_no_loss_to_accept(cluster):
    # It is looked at just after the report, which still has that of the cluster's start.
    well = "controller up; database up; nodes: 1 up"
    cluster.eventually(lambda: str(cluster.status().health) == well, well)
    assert "not known to have lost anything" in cluster.slurmcd("accept-loss", cluster.name).stderr


def test_a_good_commit_waits_for_slurmdbd_and_is_never_rolled_back(cluster):
    slurmdbd = f"{cluster.name}-accounting-0"
    image = cluster.kubectl("get", "pod", slurmdbd, "-ojsonpath={.spec.containers[0].image}")
    cluster.stop_daemon()
    cluster.kubectl("set", "image", f"pod/{slurmdbd}", "slurmdbd=NO:SUCH:NAME")
    cluster.eventually(lambda: "InvalidImageName" in cluster.kubectl("get", "pod", slurmdbd), "it to be down")
    revision = cluster.push({"extra.conf": "KillWait=31\n"})
    cluster.start_daemon("--wait-timeout=1")
    [finding] = errors(cluster.reaches(State.DEGRADED, revision))
    assert (finding.id, slurmdbd in finding.message) == ("wait-timed-out", True)
    cluster.stop_daemon()
    cluster.kubectl("set", "image", f"pod/{slurmdbd}", f"slurmdbd={image}")
    cluster.start_daemon()
    assert cluster.settled(revision).state is State.LIVE


def test_lost_keys_are_not_made_anew_beside_running_pods_and_the_runbook_brings_them_back(cluster):
    name, job = cluster.name, cluster.start_job(command=UNTIL_RELEASED)
    keys = cluster.kubectl("get", "secret", f"{name}-keys", "-ojsonpath={.data}")
    cluster.kubectl("delete", "secret", f"{name}-keys")
    before = cluster.incarnations()
    revision = cluster.push(values={"controller": {"resources": {"requests": {"cpu": "11m"}}}})
    cluster.reaches(State.DEGRADED, revision)
    assert f"{name}-keys" in await_loss(cluster, "keys-lost")
    accept(cluster)
    record = ("get", "configmap", f"slurmcd-state-{name}", "-ojsonpath={.metadata.annotations}")
    cluster.eventually(lambda: "given-up" not in cluster.kubectl(*record), "the daemon to take that up")
    assert not cluster.kubectl("get", "secret", f"{name}-keys", "--ignore-not-found")
    assert cluster.incarnations() == before

    steps = re.search(r"(?s)```sh\n(for key in .*?)```", RUNBOOK.read_text())[1]
    run("sh", "-ec", f"cd {cluster.work.parent}\n{steps.replace('prod', name)}")

    await_live(cluster)
    assert cluster.kubectl("get", "secret", f"{name}-keys", "-ojsonpath={.data}") == keys
    release_job(cluster, job)


def test_a_claim_that_is_being_deleted_is_kept_as_the_runbook_shows(cluster):
    name, job = cluster.name, cluster.start_job(command=UNTIL_RELEASED)
    cluster.kubectl("delete", "pvc", f"{name}-state", "--wait=false")
    await_loss(cluster, "state-lost")
    assert (cluster.status().next_step, "Retain" in errors(cluster.status())[0].fix) == (None, True)

    steps = re.search(r"(?s)```sh\n(claim=.*?)```", RUNBOOK.read_text())[1]
    run("sh", "-ec", steps.replace("prod", name))

    await_live(cluster)
    cluster.deploy({"extra.conf": "KillWait=32\n"})
    assert cluster.jobs()[job] == "RUNNING"
    release_job(cluster, job)


def test_a_deleted_state_volume_is_named_and_not_replaced(cluster):
    name = cluster.name
    cluster.kubectl("delete", "pvc", f"{name}-state", "--wait=false")
    assert "is being deleted" in await_loss(cluster, "state-lost")
    cluster.kubectl("delete", "pod", f"{name}-controller-0")
    cluster.eventually(lambda: f"{name}-state is gone" in cluster.status().message, "the claim to go")
    assert not cluster.kubectl("get", "pvc", f"{name}-state", "--ignore-not-found")
    accept(cluster)
    await_live(cluster)
    a_job_is_recorded(cluster)


def test_an_emptied_state_volume_is_named_until_its_files_are_back(cluster):
    folder = cluster.config()["StateSaveLocation"]
    cluster.sh(f"mkdir /tmp/saved && mv {folder}/* /tmp/saved")
    assert folder in await_loss(cluster, "state-lost")
    cluster.sh(f"mv /tmp/saved/* {folder}")
    await_live(cluster)


@pytest.mark.parametrize(
    "restarts",
    [False, True],
    ids=["under slurmdbd", "and made again by slurmdbd"],
)
def test_an_emptied_database_is_named(cluster, restarts):
    name, accounts = cluster.name, "sacctmgr -nP show account format=account"
    cluster.stop_daemon()
    sql = "DROP DATABASE slurm_acct_db; CREATE DATABASE slurm_acct_db"
    cluster.sh(f"mariadb --no-defaults --socket=/run/mysqld/socket -e '{sql}'", f"{name}-database-0")
    if restarts:
        cluster.kubectl("delete", "pod", f"{name}-accounting-0")
    cluster.start_daemon()
    assert "slurm_acct_db" in await_loss(cluster, "database-lost")
    assert "physics" not in cluster.sh(accounts, check=False)
    accept(cluster)
    await_live(cluster)
    assert "physics" in cluster.sh(accounts)
    a_job_is_recorded(cluster)


def test_a_deleted_database_volume_is_named_and_one_acceptance_covers_what_it_held(cluster):
    name = f"{cluster.name}-database"
    cluster.kubectl("delete", f"pvc/{name}", f"pod/{name}-0")
    cluster.eventually(lambda: f"{name} is gone" in await_loss(cluster, "database-lost"), "the claim to go")
    accept(cluster)
    await_live(cluster)
    a_job_is_recorded(cluster)
