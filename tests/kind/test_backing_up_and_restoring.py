"""One cluster and its disasters, in order."""

import subprocess

import pytest

from conformance.driver import SLURMCD
from conformance.subjects.whole import small_accounting
from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, new_cluster, node_set

pytestmark = pytest.mark.long


def without_sacctmgr(image):
    """slurmdbd as Slinky has it: in an image of its own, with no client."""
    volume = {"name": "nothing", "hostPath": {"path": "/dev/null"}}
    mount = {"name": "nothing", "mountPath": "/usr/bin/sacctmgr"}
    return {"accounting": {"image": {"repository": image}, "volumes": [volume], "volumeMounts": [mount]}}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "backup", "--resync=4") as cluster:
        cluster.edit("values.yaml", small_accounting(lab.load(lab.image())) | node_set(replicas=1))
        cluster.deploy(values=without_sacctmgr(lab.image()))
        yield cluster


def succeeds(cluster, command, *arguments):
    done = cluster.slurmcd(command, cluster.name, *map(str, arguments))
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(cluster, command, *arguments):
    done = cluster.slurmcd(command, cluster.name, *map(str, arguments))
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    return done.stderr


def await_live(cluster):
    cluster.reaches(State.LIVE, cluster.git("rev-parse", "HEAD"))


def await_loss(cluster, id):
    cluster.eventually(lambda: id in [each.id for each in errors(cluster.status())], id)


def await_record(cluster, job):
    record = f"sacct -nPX -j {job} -o state"
    cluster.eventually(lambda: cluster.sh(record, check=False) == "COMPLETED", f"the record of job {job}")


def keys_of(cluster):
    return cluster.kubectl("get", "secret", f"{cluster.name}-keys", "-ojsonpath={.data}")


def test_slurmdbd_needs_no_sacctmgr_of_its_own(cluster):
    pod = f"{cluster.name}-accounting-0"
    assert not cluster.sh("sacctmgr --version", pod, check=False)
    # Its script has got past the wait for slurmdbd, in which it naps for half a second.
    cluster.eventually(lambda: cluster.sh("pgrep -fx 'sleep 1'", pod, check=False), "its script to go on")
    cluster.edit("cluster.yaml", {"accounts": {"physics": {}}})
    cluster.deploy()
    assert "physics" in cluster.sh("sacctmgr -nP show account format=account")


def test_a_deleted_namespace_comes_back_with_its_queue_its_history_and_its_next_job_id(cluster, tmp_path):
    file, keys = tmp_path / "backup.tar", keys_of(cluster)
    finished = cluster.submit(command="true")
    await_record(cluster, finished)
    running = cluster.start_job("--exclusive --requeue")
    queued = cluster.sh(
        "WORD=kept sbatch --parsable --chdir=/tmp --no-requeue --wrap 'echo $WORD >/tmp/word'"
    )
    before = cluster.incarnations()
    held = cluster.submit("--hold")

    said = succeeds(cluster, "backup", file)

    assert f"1 job running and 2 queued; the next is {int(held) + 1}" in said
    assert succeeds(cluster, "restore", file, "--check") == said
    assert f"{running} (root, running); the records of jobs" in refusal(cluster, "restore", file)
    assert (cluster.incarnations(), cluster.jobs()[running]) == (before, "RUNNING")

    cluster.stop_daemon()
    cluster.kubectl("delete", "namespace", cluster.namespace)
    assert "No cluster is named" in refusal(cluster, "restore", file)
    cluster.start_daemon()
    await_live(cluster)
    assert keys_of(cluster) != keys

    command = [*SLURMCD, "restore", cluster.name, file]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as cut_short:
        assert any("Loading the database" in line for line in cut_short.stderr)
        cut_short.kill()
    assert "run `slurmcd restore` again" in refusal(cluster, "resume")
    assert "is being restored" in refusal(cluster, "backup", tmp_path / "half.tar")
    assert "needs its database and its keys too" in refusal(cluster, "restore", file, "--only=state")
    succeeds(cluster, "restore", file)
    await_live(cluster)

    assert keys_of(cluster) == keys
    assert cluster.sh(f"sacct -nPX -j {finished} -o state") == "COMPLETED"
    assert cluster.jobs()[held] == "PENDING"
    assert cluster.submit("--hold") == str(int(held) + 1)
    # It went with its worker.
    assert "Restarts=1" in cluster.sh(f"scontrol show job {running}")
    await_record(cluster, queued)
    assert cluster.sh("cat /tmp/word", f"{cluster.name}-cpu-0") == "kept"
    cluster.sh("scancel --user=root")


def test_one_lost_part_comes_back_under_a_running_job(cluster, tmp_path):
    name, file = cluster.name, tmp_path / "backup.tar"
    # The task that ends meanwhile is the one that has the array's own id.
    array = cluster.submit("--array=0-1 --mem=50", f"touch /tmp/began-$SLURM_ARRAY_TASK_ID; {UNTIL_RELEASED}")
    began = "ls /tmp | grep -c began-"
    cluster.eventually(lambda: cluster.sh(began, f"{name}-cpu-0", check=False) == "2", "both tasks")
    job = cluster.sh(f"squeue -h -j {array}_0 -o %A")
    succeeds(cluster, "backup", file)
    cluster.sh(f"scancel {array}_1")
    before, keys = cluster.incarnations(), keys_of(cluster)

    cluster.kubectl("delete", "secret", f"{name}-keys")
    assert "has lost its keys" in refusal(cluster, "backup", tmp_path / "other.tar")
    assert "add --only keys" in refusal(cluster, "restore", file)
    succeeds(cluster, "restore", file, "--only=keys")
    await_live(cluster)
    assert (cluster.incarnations(), keys_of(cluster)) == (before, keys)

    for part, claim, pod in (("state", "state", "controller"), ("database", "database", "database")):
        cluster.kubectl("delete", f"pvc/{name}-{claim}", f"pod/{name}-{pod}-0")
        await_loss(cluster, f"{part}-lost")
        succeeds(cluster, "restore", file, f"--only={part}")
        await_live(cluster)

    assert cluster.incarnations()[f"{name}-cpu-0"] == before[f"{name}-cpu-0"]
    restarts = cluster.sh(f"squeue -h -j {array} -O JobArrayId:\\ ,RestartCnt:")
    assert sorted(restarts.splitlines()) == [f"{array}_0 0", f"{array}_1 1"]
    cluster.sh(f"touch /tmp/release-{job}", f"{name}-cpu-0")
    await_record(cluster, f"{array}_0")
    await_record(cluster, cluster.submit(command="true"))
