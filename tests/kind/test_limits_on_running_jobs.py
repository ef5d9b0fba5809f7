"""Keys that end a running job some time after the reconfigure. With an approval, Slurm shows that they do."""

import pytest

from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import new_cluster
from tests.support.judged import conf, said, stopped

pytestmark = pytest.mark.long

KILLING = "JobAcctGatherParams=OverMemoryKill"
LOST = (State.HELD, ["jobs-would-be-lost extra.conf:4"])
# tail keeps a line until it ends. Slurm 26.05 learns a running job's limit only when a step of it starts.
HOG = "{ head -c 60M /dev/zero; touch /tmp/full; sleep 600; } | tail & while sleep 2; do srun true; done"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "running") as cluster:
        judged.start(cluster)
        yield cluster


@pytest.fixture(autouse=True)
def the_good_commit_comes_back(cluster):
    yield
    judged.empty_the_queue(cluster)
    judged.go_back(cluster)


def start_hog(cluster, memory):
    worker = f"{cluster.name}-cpu-0"
    cluster.sh("rm -f /tmp/full", worker)
    job = cluster.start_job(f"--mem={memory} -w {worker}", HOG)
    cluster.eventually(lambda: cluster.sh("ls /tmp/full", worker, check=False), "the job to fill its memory")
    return job


def test_killing_for_memory_is_held_only_while_a_job_is_over(cluster):
    within, over = start_hog(cluster, 150), start_hog(cluster, 20)
    assert stopped(cluster, conf(KILLING)) == LOST, said(cluster)
    assert f"would end job {over} (root, running), for" in said(cluster)
    cluster.sh(f"scancel {over}")
    cluster.reaches(State.LIVE, cluster.status().desired_revision)
    assert cluster.jobs()[within] == "RUNNING"


def test_slurm_does_end_a_job_that_was_over_its_memory_before(cluster):
    job = start_hog(cluster, 20)
    assert stopped(cluster, conf(KILLING)) == LOST, said(cluster)
    judged.approve(cluster)
    assert cluster.await_end(job) != "COMPLETED"


def test_less_grace_is_held_for_a_job_that_is_over_time_and_does_end_it(cluster):
    cluster.deploy(**conf("OverTimeLimit=60"))
    job = cluster.start_job("--time=1")
    cluster.eventually(lambda: cluster.sh(f"squeue -h -j {job} -o %M") > "1:01", "the job to overrun", 90)
    assert stopped(cluster, conf("OverTimeLimit=30")) == (State.LIVE, [])
    assert stopped(cluster, conf("OverTimeLimit=0")) == LOST, said(cluster)
    judged.approve(cluster)
    assert cluster.await_end(job) == "TIMEOUT"
