"""An autoscaled set through what the conformance checks leave out, on one cluster and in order."""

import pytest

from reconciler.cluster.placeholders import is_placeholder
from reconciler.state.status import State
from tests.support.clusters import new_cluster, node_set

pytestmark = pytest.mark.long
SIZE = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": 1, "memory": "512Mi"}}
# It has no devices, and is never woken.
GPUS = {
    "enabled": True,
    "replicas": 3,
    "gresGpu": "h100:2",
    "resources": SIZE,
    "config": {"Sockets": 1, "CoresPerSocket": 1, "ThreadsPerCore": 1},
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "sleepy") as cluster:
        policies = {"cpu": {"min": 1, "idle": "5s"}, "gpu": {}}
        cluster.edit("cluster.yaml", {"autoscale": policies, "topology": {"labels": ["kubernetes.io/os"]}})
        cluster.deploy(values={"compute": {"nodes": {"cpu": {"resources": SIZE}, "gpu": GPUS}}})
        yield cluster


def workers(cluster):
    found = cluster.kube.list("v1", "Pod", cluster.namespace, labels="app.kubernetes.io/name=slurmd")
    return {pod["metadata"]["name"].removeprefix(f"{cluster.name}-"): pod for pod in found}


def await_only_the_minimum(cluster):
    def is_so():
        states = cluster.sh("sinfo -h -N -p cpu -o %t", check=False).split()
        awake = [pod for pod in workers(cluster).values() if not is_placeholder(pod)]
        return sorted(states) == ["idle", "idle~"] and len(awake) == 1

    cluster.eventually(is_so, "one worker to be up and one asleep", 300)


def test_slurm_knows_the_gpus_of_workers_that_have_never_been_up(cluster):
    said = cluster.sh("sbatch --test-only --nodes=3 --gres=gpu:h100:2 --wrap true 2>&1")

    assert f"{cluster.name}-gpu-[0-2]" in said


def test_a_set_that_is_removed_leaves_no_pod_and_no_node(cluster):
    cluster.edit("cluster.yaml", {"autoscale": {"gpu": None}})
    cluster.deploy(values={"compute": {"nodes": {"gpu": None}}})

    cluster.eventually(lambda: len(workers(cluster)) == len(cluster.nodes()) == 2, "the set to go")


def test_a_new_template_rolls_the_worker_that_is_awake_and_wakes_no_other(cluster):
    await_only_the_minimum(cluster)

    cluster.deploy(values=node_set(env=[{"name": "EDITION", "value": "second"}]))

    assert cluster.sh("echo $EDITION", f"{cluster.name}-cpu-0") == "second"
    assert cluster.nodes()[f"{cluster.name}-cpu-1"]["SlurmdStartTime"] == "None"


def test_it_scales_while_a_commit_is_rejected_and_a_sleeper_stays_in_the_topology(cluster):
    cluster.reaches(State.REJECTED, cluster.push({"extra.conf": "SuspendTime=5\n"}))

    assert cluster.await_end(cluster.submit("--nodes=2", "srun true")) == "COMPLETED"

    await_only_the_minimum(cluster)
    cluster.deploy({"extra.conf": ""})
    assert f"Nodes={cluster.name}-cpu-[0-1]" in cluster.sh("scontrol show topology tree")


def test_a_job_wakes_a_worker_by_the_feature_that_a_label_gave_it(cluster):
    def both_have_it():
        return all("linux" in each["ActiveFeatures"] for each in cluster.nodes().values())

    cluster.deploy(values=node_set(dynamicFeatures={"kubernetes.io/os": {}}))
    job = cluster.start_job("--nodes=2")
    cluster.eventually(both_have_it, "the feature")
    cluster.sh(f"scancel {job}")
    await_only_the_minimum(cluster)
    cluster.deploy({"extra.conf": "KillWait=41\n"})

    assert cluster.await_end(cluster.submit("--nodes=2 --constraint=linux", "srun true")) == "COMPLETED"


def test_after_a_restore_the_sleeper_sleeps_on_and_can_be_woken(cluster, tmp_path):
    for command in (["backup"], ["restore", "--overwrite"]):
        done = cluster.slurmcd(command[0], cluster.name, str(tmp_path / "backup.tar"), *command[1:])
        assert done.returncode == 0, done.stderr

    await_only_the_minimum(cluster)
    assert cluster.await_end(cluster.submit("--nodes=2", "srun true")) == "COMPLETED"


def test_a_worker_from_before_autoscaling_is_reached_at_its_new_address(cluster):
    cluster.edit("cluster.yaml", {"autoscale": {"cpu": None}})
    cluster.deploy(values=node_set(replicas=3))
    name = f"{cluster.name}-cpu-2"
    assert "CLOUD" not in cluster.nodes()[name]["State"]

    cluster.edit("cluster.yaml", {"autoscale": {"cpu": {"idle": "5s"}}})
    cluster.deploy()
    cluster.eventually(lambda: "CLOUD" in cluster.nodes().get(name, {}).get("State", ""), "it to sleep")

    assert cluster.await_end(cluster.submit("--partition=cpu --nodes=3", "srun true")) == "COMPLETED"


def test_a_cluster_that_is_removed_leaves_no_pod(cluster):
    cluster.git("rm", "-r", "clusters")
    revision = cluster.push()
    cluster.reaches(State.HELD, revision)

    cluster.slurmcd("approve", cluster.name, "--revision", revision).check_returncode()

    cluster.eventually(lambda: not workers(cluster), "the workers' pods to go")
