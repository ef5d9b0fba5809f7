"""No approval, stopped controller or user's text hides a job from the guards of a cluster with accounting."""

import shlex

import pytest

from reconciler.slurm.queue import parse_queue, squeue
from reconciler.state.status import State
from tests.support.answers import ids_in
from tests.support.charts import one_chart, template
from tests.support.clusters import errors, new_cluster, node_set

pytestmark = pytest.mark.long

SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}
BASE = {
    # A job may then name any account.
    "slurmConfig": {"AccountingStorageEnforce": [], "MinJobAge": 2},
    "accounting": {"enabled": True, "resources": SMALL},
    "database": {
        "mysqlCluster": {
            "image": {"repository": "localhost/slurmcd-slurm:lab"},
            "persistence": {"size": "1Gi"},
            "resources": SMALL,
        }
    },
    **node_set(replicas=1),
}
PARTITIONS = "PartitionName=spare Nodes=ALL\nPartitionName=other Nodes=ALL\n"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "see") as cluster:
        cluster.edit("cluster.yaml", {"qos": {"high": {"Priority": 100}}})
        cluster.good = cluster.deploy({"extra.conf": PARTITIONS}, BASE).live_revision
        yield cluster


@pytest.fixture(autouse=True)
def the_first_files_come_back(cluster):
    yield
    cluster.sh("scancel --user=root; scancel --user=slurm", check=False)
    cluster.git("read-tree", "-u", "--reset", cluster.good)
    revision = cluster.push()
    if cluster.daemon is None:
        cluster.start_daemon()
    cluster.reaches(State.LIVE, revision)
    cluster.eventually(lambda: not cluster.jobs(), "an empty queue")


def holds(status):
    assert status.state is State.HELD, status
    return {each.id: each.message for each in errors(status)}


def approve(cluster, revision):
    done = cluster.slurmcd("approve", cluster.name, "--revision", revision)
    assert done.returncode == 0, done.stderr


def test_a_new_target_is_shown_together_with_the_busy_partition_that_it_takes_away(cluster):
    job = cluster.submit("--hold -p spare")
    chart = one_chart(template("ConfigMap", "settings"))
    cluster.write({**chart, "extra.conf": None, "values.yaml": None})

    foreseen = cluster.slurmcd("diff", ".")
    shown = holds(cluster.settled(cluster.push()))

    assert {"target-changed", "partition-in-use"} <= shown.keys()
    assert f"job {job} (root, pending)" in shown["partition-in-use"]
    assert (foreseen.returncode, ids_in(foreseen.stdout)) == (1, shown.keys())


@pytest.mark.parametrize("partition", ["spare", "other"])
def test_a_job_that_comes_after_the_approval_holds_the_commit_again(cluster, partition):
    first = cluster.submit("--hold -p spare")
    revision = cluster.push({"extra.conf": ""})
    assert f"job {first} " in holds(cluster.settled(revision))["partition-in-use"]
    cluster.stop_daemon()
    approve(cluster, revision)
    late = cluster.submit(f"--hold -p {partition}")

    cluster.start_daemon()

    assert f"{late} (root, pending)" in holds(cluster.settled(revision))["partition-in-use"]
    assert cluster.jobs() == {first: "PENDING", late: "PENDING"}
    assert set(cluster.sh("sinfo -h -o %a").split()) == {"up"}
    approve(cluster, revision)
    assert cluster.settled(revision).state is State.LIVE


def test_an_approved_partition_is_still_closed_before_it_goes(cluster):
    def closings():
        return cluster.sh("grep 'state_up.* partition spare' /var/log/slurm/slurmctld.log", check=False)

    cluster.submit("--hold -p spare")
    revision = cluster.push({"extra.conf": ""})
    assert "partition-in-use" in holds(cluster.settled(revision))
    before = closings()

    approve(cluster, revision)

    assert cluster.settled(revision).state is State.LIVE
    assert closings() != before


def submit_with_account(cluster, account, options):
    """Slurm keeps an unknown account's name for a user who has no default one."""
    job = cluster.submit(f"--hold --uid=slurm --account={shlex.quote(account)} {options}")
    assert cluster.sh(f"squeue -h -j {job} -o %a") == account
    return job


@pytest.mark.parametrize("account", ["one\ntwo", "one|two"], ids=["a line break", "a bar"])
def test_a_qos_in_use_is_kept_whatever_is_in_the_jobs_account(cluster, account):
    job = submit_with_account(cluster, account, "--qos=high")
    cluster.edit("cluster.yaml", {"qos": None})

    shown = holds(cluster.settled(cluster.push()))

    assert f"job {job} (slurm, pending)" in shown["entry-in-use"]


def test_a_line_break_in_one_jobs_account_does_not_hold_what_no_job_needs(cluster):
    job = submit_with_account(cluster, "one\ntwo", "-p spare")
    status = cluster.settled(cluster.push({"extra.conf": "PartitionName=spare Nodes=ALL\n"}))
    assert status.state is State.LIVE, status
    assert cluster.jobs() == {job: "PENDING"}


def test_a_pending_array_counts_for_as_many_jobs_as_it_has_tasks(cluster):
    scattered = ",".join(str(n * n) for n in range(30))
    counts = {"7": 1, "0-9": 10, "1-20:3": 7, "0-99%4": 100, "1,3,10-20,30-60:5": 20, scattered: 30}
    arrays = {cluster.submit(f"--hold --array={tasks}"): count for tasks, count in counts.items()}
    cluster.sh(f"scontrol update JobId={[*arrays][-1]}_4 Comment=apart")

    counted = {}
    for job in parse_queue(cluster.sh(squeue("<end>")), "<end>"):
        counted[str(job.number)] = counted.get(str(job.number), 0) + job.records

    assert counted == arrays
    shown = holds(cluster.settled(cluster.push({"extra.conf": f"{PARTITIONS}MaxJobCount=100\n"})))
    assert f"Slurm holds {sum(counts.values())} jobs" in shown["queue-exceeds-limit"]


def test_a_stopped_slurmctld_holds_the_removal_of_a_qos_and_lets_a_harmless_fix_through(cluster):
    job = cluster.submit("--hold --qos=high")
    controller = f"{cluster.name}-controller"
    cluster.stop_daemon()
    cluster.kubectl("scale", "statefulset", controller, "--replicas=0")
    cluster.kubectl("wait", "--for=delete", f"pod/{controller}-0", "--timeout=300s")
    cluster.edit("cluster.yaml", {"qos": None})
    revision = cluster.push()
    # Or it would start slurmctld again at once.
    cluster.start_daemon("--drift=report")

    assert "removes QoS high" in holds(cluster.settled(revision))["jobs-unknown"]

    cluster.git("read-tree", "-u", "--reset", cluster.good)
    cluster.deploy({"extra.conf": f"{PARTITIONS}KillWait=45\n"})
    assert (cluster.config()["KillWait"], cluster.jobs()) == ("45 sec", {job: "PENDING"})
    cluster.stop_daemon()
