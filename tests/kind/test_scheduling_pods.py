"""The Pod scheduler through what the conformance checks leave out, on one cluster."""

from contextlib import contextmanager

import pytest

from conformance.subjects.sharing import guests_of, share_workers
from reconciler.kube.ref import Ref
from reconciler.state.status import State
from tests.support.clusters import new_cluster, node_set

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "pods") as cluster:
        share_workers(cluster)
        cluster.deploy(values={"slurmConfig": {"KillWait": 16}})
        yield cluster


@pytest.fixture
def guests(lab, cluster):
    with guests_of(cluster, lab.image()) as guests:
        yield guests
    cluster.sh("squeue -h -o %i | xargs -r scancel")
    cluster.eventually(lambda: not cluster.sh("squeue -h"), "an empty queue")


def running(guests, name, *annotations, **more):
    guests.await_running(guests.pod(name, *annotations, **more))
    return guests.job_of(name)


def machine_of(cluster, worker):
    return cluster.kube.get(Ref("v1", "Pod", cluster.namespace, worker))["spec"]["nodeName"]


def test_a_pod_whose_job_runs_out_of_time_is_deleted(cluster, guests):
    job = running(guests, "timed", {"timeout": "1"})

    guests.await_gone("timed")

    assert cluster.await_end(job) == "TIMEOUT"
    assert "reached its time limit" in cluster.kubectl("get", "events")


@pytest.mark.parametrize("command", ["scontrol requeue", "scontrol suspend", "scancel --signal=KILL --batch"])
def test_a_job_that_loses_its_place_takes_its_pod_along_and_ends(cluster, guests, command):
    job = running(guests, "moved")

    cluster.sh(f"{command} {job}")

    guests.await_gone("moved")
    cluster.await_end(job)


def test_a_job_that_is_renamed_is_still_its_pods(cluster, guests):
    job = running(guests, "renamed")
    cluster.sh(f"scontrol update JobId={job} Name=other")

    guests.end("renamed")

    assert cluster.await_end(job) == "COMPLETED"


def test_with_no_daemon_the_worker_drains_until_the_pod_is_gone(cluster, guests):
    job = running(guests, "lingering")
    cluster.stop_daemon()
    try:
        cluster.sh(f"scancel {job}")
        cluster.await_end(job)
        assert f"a Pod of job {job} has not been seen to go" in cluster.sh("sinfo -h -t drain -o %E")
    finally:
        cluster.start_daemon()

    guests.await_gone("lingering")
    cluster.eventually(lambda: not cluster.sh("sinfo -h -t drain -o %N"), "the drain to be lifted")


def test_a_pod_is_not_bound_before_the_prolog_is_over(cluster, guests):
    worker, gate = f"{cluster.name}-cpu-0", "#!/bin/sh\nwhile [ -e /tmp/shut ]; do sleep 0.2; done\n"
    cluster.deploy({"files/prolog.d/gate.sh": gate})
    cluster.sh("touch /tmp/shut", worker)
    try:
        job = guests.job_of(guests.pod("early", {"required-nodes": worker}))
        cluster.eventually(lambda: cluster.sh(f"squeue -h -j {job} -o %r") == "Prolog", "the prolog")
        cluster.sh("sleep 3")
        assert not guests.node_of("early")
    finally:
        cluster.sh("rm /tmp/shut", worker)

    guests.await_running("early")


def test_a_refusal_that_is_tried_again_leaves_no_more_failed_jobs(cluster, guests):
    said = guests.await_event(
        guests.pod("vast", requests={"cpu": "10m", "memory": "2Gi"}), "SlurmJobSubmitFailed"
    )
    assert "--mem=2048M" in said
    before = cluster.jobs()

    # After a commit it is tried at once.
    cluster.deploy(values={"slurmConfig": {"MaxJobCount": 9999}})
    cluster.sh("sleep 3")

    assert cluster.jobs().keys() <= before.keys()


def test_a_commit_mends_a_refusal(cluster, guests):
    guests.await_event(guests.pod("hopeful", {"partition": "later"}), "SlurmJobSubmitFailed")

    cluster.deploy(
        {"extra.conf": (cluster.spec / "extra.conf").read_text() + "PartitionName=later Nodes=ALL\n"}
    )

    guests.await_running("hopeful")


@contextmanager
def labelled(cluster, machine):
    key = f"test.slurmcd.io/{cluster.name}"
    cluster.kubectl("label", "node", machine, f"{key}=yes")
    try:
        yield {key: "yes"}
    finally:
        cluster.kubectl("label", "node", machine, f"{key}-")


def test_a_queued_job_keeps_its_place_while_no_node_suits_it(cluster, guests):
    batch = cluster.start_job("--nodes=2")
    machine = machine_of(cluster, f"{cluster.name}-cpu-0")
    with labelled(cluster, machine) as selector:
        job = guests.job_of(guests.pod("patient", nodeSelector=selector))
    guests.await_event("patient", "SlurmNodeUnsuitable")
    cluster.sh(f"scancel {batch}")
    cluster.await_end(batch)
    cluster.sh("sleep 5")
    assert cluster.jobs()[job] == "PENDING"

    with labelled(cluster, machine):
        guests.await_running("patient")

    assert guests.job_of("patient") == job


def test_a_queued_job_follows_the_labels_that_its_pod_selects(cluster, guests):
    first, second = (f"{cluster.name}-cpu-{number}" for number in (0, 1))
    if machine_of(cluster, first) == machine_of(cluster, second):
        pytest.skip("It needs `slurmcd lab run --workers 2`.")
    cluster.start_job(f"--nodelist={first}")
    with labelled(cluster, machine_of(cluster, first)) as selector:
        job = guests.job_of(guests.pod("choosy", nodeSelector=selector))
        assert cluster.sh(f"squeue -h -j {job} -o '%T %x'") == f"PENDING {second}"

        with labelled(cluster, machine_of(cluster, second)):
            guests.await_running("choosy")

    assert (guests.node_of("choosy"), guests.job_of("choosy")) == (machine_of(cluster, second), job)


def test_a_node_that_others_have_filled_costs_one_job_and_no_pod(cluster, guests):
    worker, kind = f"{cluster.name}-cpu-0", f"test.slurmcd.io/{cluster.name}"
    node = Ref("v1", "Node", "", machine_of(cluster, worker))

    def needing_it(name, **more):
        pod = guests.template(**more)
        pod["spec"]["containers"][0]["resources"]["limits"] = {kind: "1"}
        return guests.create("v1", "Pod", name, pod)

    def is_kept_out(name):
        return "No worker can take it" in guests.get(name)["status"].get("message", "")

    cluster.kube.patch_status(node, {"status": {"capacity": {kind: "1"}}})
    try:
        guests.await_running(needing_it("squatter", schedulerName="default-scheduler"))
        needing_it("later")
        cluster.eventually(lambda: is_kept_out("later"), "the Node to be found full")
        assert "is given back" in cluster.kubectl("describe", "pod", "later")
        needing_it("last")
        cluster.eventually(lambda: is_kept_out("last"), "the next Pod to be spared the try")
        assert "is given back" not in cluster.kubectl("describe", "pod", "last")

        guests.delete("squatter")

        [first] = cluster.eventually(lambda: [*filter(guests.node_of, ("later", "last"))], "one to be bound")
        [second] = {"later", "last"} - {first}
        guests.await_running(first)
        cluster.eventually(lambda: is_kept_out(second), "the other to wait")
        guests.delete(first)
        guests.await_running(second)
    finally:
        cluster.kube.patch_status(node, {"status": {"capacity": {kind: None}}})


def test_a_pod_that_is_deleted_with_a_days_grace_keeps_its_worker_drained(cluster, guests):
    job = running(guests, "stubborn", is_slow=True)
    cluster.kubectl("delete", "pod", "stubborn", "--grace-period=86400", "--wait=false")
    cluster.sh(f"scancel {job}")
    cluster.await_end(job)
    cluster.sh("sleep 3")
    assert f"a Pod of job {job}" in cluster.sh("sinfo -h -t drain -o %E")

    guests.end("stubborn")

    cluster.eventually(lambda: not cluster.sh("sinfo -h -t drain -o %N"), "the drain to be lifted")


def test_a_job_of_five_pods_runs_two_at_a_time(cluster, guests):
    template = guests.template()
    template["spec"]["containers"][0]["command"] = ["true"]
    guests.gang("waves", 2, completions=5, completionMode="Indexed", template=template)

    cluster.eventually(
        lambda: cluster.kubectl("get", "job/waves", "-ojsonpath={.status.succeeded}") == "5", "all"
    )
    cluster.eventually(lambda: not guests.placeholders(), "its jobs to end")


def test_a_roll_waits_for_a_pod_unless_it_may_requeue_it(cluster, guests):
    template = guests.template(restartPolicy="Always")
    spec = {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
    guests.create("apps/v1", "Deployment", "server", {"spec": spec})
    [job] = cluster.eventually(
        lambda: [id for id, is_ in guests.placeholders().items() if is_ == "RUNNING"], "it"
    )

    revision = cluster.push(values=node_set(env=[{"name": "EDITION", "value": "2"}]))
    cluster.eventually(
        lambda: f"job {job} (serving, running, for the Pods of" in cluster.status().message,
        "the roll to wait for the job",
    )
    assert cluster.status().desired_revision == revision
    policy = {"nodesetUpdateJobPreemption": {"enabled": True, "method": "partition", "partitions": "all"}}

    assert cluster.deploy(values={"syncer": {"config": {"syncer": policy}}}).state is State.LIVE

    cluster.kubectl("rollout", "status", "deployment/server", "--timeout=120s")
    cluster.eventually(lambda: [*guests.placeholders().values()] == ["RUNNING"], "one job")
    assert job not in guests.placeholders()


def test_a_pod_wakes_a_sleeping_worker(cluster, guests):
    cluster.edit("cluster.yaml", {"autoscale": {"cpu": {"idle": "5s"}}})
    cluster.deploy()
    cluster.eventually(
        lambda: cluster.sh("sinfo -h -p all -o '%t %D'") == "idle~ 2", "both workers to sleep", 300
    )

    job = running(guests, "waker")

    assert guests.node_of("waker") == machine_of(cluster, cluster.sh(f"squeue -h -j {job} -o %N"))
