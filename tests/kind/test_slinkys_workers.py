"""Slinky's NodeSets with real Slurm: rolled, redefined, scaled and removed at no cost to a job."""

from datetime import UTC, datetime, timedelta

import pytest

from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, release_job
from tests.support.slinky import cpu, either_operator, operated_cluster

pytestmark = pytest.mark.long


@either_operator
def cluster(request, lab, tmp_path_factory):
    with operated_cluster(request, lab, tmp_path_factory, "sets") as cluster:
        cluster.begin(lab.image_for_slinky(), "1.2")
        cluster.deploy()
        yield cluster


def with_variable(value):
    return cpu(slurmd={"env": [{"name": "ROUND", "value": value}]})


def states(cluster):
    return {name: node["State"].removesuffix("+DYNAMIC_NORM") for name, node in cluster.nodes().items()}


def test_a_roll_waits_for_a_running_job_and_for_one_that_is_suspended_meanwhile(cluster):
    # Where memory is allocated too, a suspended job keeps its node from looking idle.
    cluster.deploy({"extra.conf": "SelectTypeParameters=CR_Core\n"})
    jobs = [cluster.start_job(f"--nodelist=cpu-{each}", UNTIL_RELEASED) for each in (0, 1)]
    before = cluster.workers()

    revision = cluster.push(values=with_variable("1"))
    cluster.waits_for(f"cpu-1 to drain, which runs job {jobs[1]}")
    cluster.sh(f"scontrol suspend {jobs[1]}")
    # The operator looks again at any change to a pod, and now finds a node that is drained and idle.
    cluster.kubectl("annotate", "pod", cluster.pod_of("cpu-1"), "poke=1")
    cluster.eventually(lambda: states(cluster)["cpu-1"] == "IDLE+DRAIN", "the node to look idle")
    cluster.sh("sleep 4")
    assert (cluster.workers(), cluster.jobs()[jobs[1]]) == (before, "SUSPENDED")

    cluster.sh(f"scontrol resume {jobs[1]}")
    release_job(cluster, jobs[1])
    cluster.waits_for(f"cpu-0 to drain, which runs job {jobs[0]}")
    assert cluster.workers()["cpu-0"] == before["cpu-0"]
    release_job(cluster, jobs[0])
    cluster.reaches(State.LIVE, revision)
    assert [cluster.sh("echo $ROUND", cluster.pod_of(name)) for name in before] == ["1", "1"]
    assert cluster.kubectl("get", "nodesets", "-ojsonpath={..updateStrategy.type}") == "RollingUpdate"
    assert not {"DOWN", "DRAIN"} & {each for state in states(cluster).values() for each in state.split("+")}


def test_a_roll_waits_for_a_window_and_pauses_when_that_closes(cluster):
    def push_window(hours, **change):
        opens, closes = (f"{datetime.now(UTC) + timedelta(hours=hours + each):%H:%M}" for each in (-1, 1))
        cluster.edit("cluster.yaml", {"windows": [{"from": opens, "to": closes}]})
        return cluster.push(**change)

    jobs = [cluster.start_job(f"--nodelist=cpu-{each}", UNTIL_RELEASED) for each in (0, 1)]
    before = cluster.workers()
    assert "rolls" in cluster.reaches(State.WAITING, push_window(6, values=with_variable("2"))).message
    push_window(0)
    cluster.waits_for("cpu-1 to drain")
    cluster.reaches(State.APPLYING, revision := push_window(6))
    for job in jobs:
        release_job(cluster, job)

    assert "1 more worker" in cluster.reaches(State.WAITING, revision).message
    assert [name for name, pod in cluster.workers().items() if pod != before[name]] == ["cpu-1"]
    assert not cluster.sh("sinfo -h -t drain -o %N")
    cluster.edit("cluster.yaml", {"windows": None})
    cluster.deploy()
    assert cluster.sh("echo $ROUND", cluster.pod_of("cpu-0")) == "2"


def test_nodes_get_their_new_definition_and_an_admins_drain_outlasts_the_roll(cluster):
    cluster.sh("scontrol update NodeName=cpu-1 State=DRAIN Reason='bad cable'")
    limits = {"resources": {"limits": {"memory": "1Gi"}}}

    status = cluster.deploy({"extra.conf": ""}, cpu(extraConf="Features=fast Weight=7", slurmd=limits))

    renewed, drained = cluster.nodes()["cpu-0"], cluster.nodes()["cpu-1"]
    assert (renewed["AvailableFeatures"], renewed["Weight"]) == ("cpu,fast", "7")
    assert int(renewed["RealMemory"]) - int(renewed["MemSpecLimit"]) == 1024
    assert "DRAIN" in drained["State"]
    assert drained["Reason"].startswith("bad cable")
    assert "node-definition-kept" in [each.id for each in status.findings]
    cluster.sh("scontrol update NodeName=cpu-1 State=RESUME")


def test_a_smaller_limit_that_would_strand_a_queued_job_is_held(cluster):
    job = cluster.submit("--hold --mem=900 --constraint=fast")
    held = cluster.settled(cluster.push(values=cpu(slurmd={"resources": {"limits": {"memory": "512Mi"}}})))
    assert [each.id for each in errors(held)] == ["jobs-would-be-stranded"], cluster.diagnostics()
    cluster.deploy(values=cpu(slurmd={"resources": {"limits": {"memory": "1Gi"}}}))
    cluster.sh(f"scancel {job}")


def test_a_definition_that_slurm_refuses_is_rolled_back_with_its_reason(cluster):
    status = cluster.settled(cluster.push(values=cpu(extraConf="Features=fast Weight=7 TmpDisk=999999999")))

    assert status.state is State.ROLLED_BACK, cluster.diagnostics()
    assert "Low TmpDisk" in errors(status)[0].message
    assert all("INVALID" not in state and "DRAIN" not in state for state in states(cluster).values())
    cluster.deploy(values=cpu(extraConf="Features=fast Weight=7"))


def test_pods_that_kubernetes_refuses_are_rolled_back_in_its_words(cluster):
    if not cluster.slinky:
        pytest.skip("The stand-in makes no Events.")
    status = cluster.settled(cluster.push(values=cpu(podSpec={"dnsPolicy": "Sometimes"})))

    assert status.state is State.ROLLED_BACK, cluster.diagnostics()
    assert "dnsPolicy" in errors(status)[0].message
    cluster.deploy(values=cpu(podSpec=None))


def test_a_node_whose_pod_was_deleted_by_hand_comes_back_into_service(cluster):
    before = cluster.workers()["cpu-0"]
    cluster.kubectl("delete", "pod", cluster.pod_of("cpu-0"))
    cluster.eventually(lambda: cluster.workers().get("cpu-0", before) != before, "another pod")
    assert cluster.await_end(cluster.submit("--nodelist=cpu-0", "true")) == "COMPLETED"


def test_a_set_shrinks_by_its_idle_worker_and_then_waits_for_a_suspended_job(cluster):
    job = cluster.start_job("--nodelist=cpu-1", UNTIL_RELEASED)
    cluster.sh(f"scontrol suspend {job}")

    cluster.deploy(values=cpu(replicas=1))
    assert list(cluster.workers()) == list(cluster.nodes()) == ["cpu-1"]

    cluster.push(values=cpu(replicas=0))
    cluster.waits_for(f"cpu-1 to drain, which runs job {job}")
    cluster.deploy(values=cpu(replicas=2))
    assert sorted(cluster.workers()) == ["cpu-0", "cpu-1"]
    assert "DRAIN" not in states(cluster)["cpu-1"]
    cluster.sh(f"scontrol resume {job}")
    release_job(cluster, job)


def test_a_set_with_a_partition_comes_and_goes_only_when_its_job_has_ended(cluster):
    extra = cluster.node_set(partition={"enabled": True, "configMap": {"MaxTime": 30}})
    cluster.deploy(values={"nodesets": {"extra": extra}})
    job = cluster.start_job("--partition=extra", UNTIL_RELEASED)

    revision = cluster.push(values={"nodesets": {"extra": None}})
    held = cluster.settled(revision)
    assert {"node-set-in-use", "partition-in-use"} <= {each.id for each in errors(held)}
    release_job(cluster, job)
    # The job's record would go with its partition.
    cluster.eventually(lambda: len(errors(cluster.status())) == 1, "the hold on the node set to clear")
    cluster.slurmcd("approve", cluster.name, "--revision", revision)

    cluster.reaches(State.LIVE, revision)
    assert cluster.sh("sinfo -h -o %R") == "all"
    assert "NodeSet=extra" not in cluster.sh("cat /etc/slurm/slurm.conf")
    cluster.eventually(lambda: "extra-0" not in cluster.nodes(), "the node to be deleted")
