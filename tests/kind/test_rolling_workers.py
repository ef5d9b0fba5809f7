import json

import pytest

from conformance.driver import run
from reconciler.git.remote import Remote
from reconciler.spec.folder import FolderTree
from reconciler.state.status import State
from reconciler.sync.steps import guard
from reconciler.workers.registration import RELOAD
from tests.support.clusters import UNTIL_RELEASED, errors, new_cluster, node_set, release_job
from tests.support.fleet import Branch


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "roll") as cluster:
        cluster.deploy()
        yield cluster


def workers(cluster):
    return [f"{cluster.name}-cpu-{ordinal}" for ordinal in (0, 1)]


def waits_for(cluster, words):
    cluster.eventually(lambda: words in cluster.status().message, f"a wait for {words}")


def test_an_image_change_rolls_one_worker_at_a_time_and_loses_no_job(cluster, lab):
    repository, _, tag = lab.load(lab.image()).rpartition(":")
    busy, idle = workers(cluster)
    job = cluster.start_job(f"-w {busy}", UNTIL_RELEASED)
    before = cluster.incarnations()
    # Short jobs keep arriving, so that some try to start between any look and what follows it.
    submit = "sbatch -o /dev/null --no-requeue --wrap 'sleep 1'"
    cluster.sh(f"(for i in $(seq 20); do {submit}; sleep 0.2; done) >/dev/null 2>&1 &")

    revision = cluster.push(values=node_set(image={"repository": repository, "tag": tag}))
    waits_for(cluster, f"job {job} ")
    assert cluster.incarnations()[busy] == before[busy]
    assert "DRAIN" in cluster.nodes()[busy]["State"]
    release_job(cluster, job)

    assert cluster.settled(revision).state is State.LIVE
    after = cluster.incarnations()
    assert [name for name in before if before[name] != after[name]] == [busy, idle]
    assert cluster.kubectl("get", "pod", busy, "-o", "jsonpath={.spec.containers[0].image}").endswith(tag)
    cluster.eventually(lambda: set(cluster.jobs().values()) == {"COMPLETED"}, "every job to complete")
    assert len(cluster.jobs()) == 21


def test_an_admins_drain_outlasts_a_roll_that_redefines_the_other_node(cluster):
    drained, other = workers(cluster)
    cluster.sh(f"scontrol update NodeName={drained} State=DRAIN Reason='firmware update'")
    # As the last commit's probe would be left, had the drain come just after it.
    cluster.submit(f"--hold --job-name=slurmcd-probe -w {drained}", "true")
    cluster.deploy(values=node_set(resources={"limits": {"memory": "600Mi"}}))
    nodes = cluster.nodes()
    assert "DRAIN" in nodes[drained]["State"]
    assert nodes[drained]["Reason"].startswith("firmware update")
    assert nodes[other]["RealMemory"] == "536"
    assert cluster.sh("srun hostname") == other
    cluster.sh(f"scontrol update NodeName={drained} State=RESUME")
    cluster.deploy({"extra.conf": "KillWait=31\n"})
    cluster.eventually(
        lambda: cluster.nodes().get(drained, {}).get("RealMemory") == "536", "the new definition"
    )


def test_a_node_takes_any_option_of_its_definition_and_drops_it_again(cluster):
    for limit in ("100", None):
        cluster.deploy(values=node_set(config={"MemSpecLimit": limit}))
        assert {each.get("MemSpecLimit") for each in cluster.nodes().values()} == {limit}


def test_a_node_that_slurm_refuses_is_back_in_service_after_a_rollback_that_also_reconfigures(cluster):
    def nodes():
        return {name: (each["TmpDisk"], each.get("Reason")) for name, each in cluster.nodes().items()}

    good = cluster.status().live_revision
    values = node_set(config={"TmpDisk": 99_999_999})
    status = cluster.settled(cluster.push({"extra.conf": "KillWait=32\n"}, values=values))
    assert (status.state, "Low TmpDisk" in status.message) == (State.ROLLED_BACK, True), status.message
    cluster.eventually(lambda: nodes() == dict.fromkeys(workers(cluster), ("0", None)), "the old nodes")
    cluster.git("read-tree", "-u", "--reset", good)
    cluster.deploy()


def test_the_status_warns_of_a_set_that_is_scaled_to_no_workers(cluster):
    for replicas in (0, 2):
        status = cluster.deploy(values=node_set(replicas=replicas))
        assert ("node-set-emptied" in [each.id for each in status.findings]) == (replicas == 0)


def test_a_slurmd_survives_being_told_to_reload_at_any_moment(cluster):
    worker = workers(cluster)[1]
    told = f"for n in $(seq 300); do\n{RELOAD}\ndone; grep -c Relinquishing /var/log/slurm/slurmd.log"
    assert int(cluster.sh(told, worker)) > 2
    assert cluster.await_end(cluster.submit(f"-w {worker}", "true")) == "COMPLETED"
    assert cluster.incarnations()[worker][1] == 0


def test_a_worker_that_is_down_for_a_commit_takes_no_job_until_it_has_the_scripts(cluster):
    worker = workers(cluster)[1]
    image = cluster.kubectl("get", "pod", worker, "-o", "jsonpath={.spec.containers[0].image}")
    cluster.kubectl("set", "image", f"pod/{worker}", "slurmd=localhost/absent:1")
    cluster.eventually(lambda: not cluster.sh("echo up", worker, check=False), "the worker to be down")
    cluster.deploy({"files/prolog.d/10-x.sh": "#!/bin/sh\ntrue\n"})
    cluster.stop_daemon()
    job = cluster.submit(f"-w {worker}", "true")
    cluster.kubectl("set", "image", f"pod/{worker}", f"slurmd={image}")
    cluster.eventually(lambda: cluster.sh("pgrep slurmd", worker, check=False), "the worker to be back")
    assert cluster.nodes()[worker]["Reason"].startswith("slurmcd: waiting for its files")
    cluster.start_daemon()
    assert cluster.await_end(job) == "COMPLETED"


def test_a_busy_worker_cant_be_evicted(cluster, tmp_path):
    busy = workers(cluster)[0]
    job = cluster.start_job(f"-w {busy}", UNTIL_RELEASED)
    eviction = tmp_path / "eviction.json"
    eviction.write_text(
        json.dumps({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": busy}})
    )
    path = f"/api/v1/namespaces/{cluster.namespace}/pods/{busy}/eviction"
    with pytest.raises(RuntimeError, match="disruption budget"):
        run("kubectl", "create", "--raw", path, "-f", eviction)
    release_job(cluster, job)


def test_a_scale_down_drains_first_and_a_newer_commit_ends_the_wait(cluster):
    last = workers(cluster)[1]
    job = cluster.start_job(f"-w {last}", UNTIL_RELEASED)
    before = cluster.incarnations()
    cluster.push(values=node_set(replicas=1))
    waits_for(cluster, f"job {job} ")
    cluster.deploy(values=node_set(replicas=2))
    assert cluster.incarnations() == before
    assert "DRAIN" not in cluster.nodes()[last]["State"]

    revision = cluster.push(values=node_set(replicas=1))
    waits_for(cluster, f"job {job} ")
    release_job(cluster, job)
    assert cluster.settled(revision).state is State.LIVE
    assert list(cluster.nodes()) == workers(cluster)[:1]
    assert cluster.jobs()[job] == "COMPLETED"


def test_no_worker_is_replaced_while_slurm_cant_say_whether_it_is_busy(cluster):
    before = cluster.incarnations()
    cluster.sh("cp /run/slurmcd/client.conf /tmp && echo Bogus=1 >>/run/slurmcd/client.conf")
    try:
        revision = cluster.push(values=node_set(env=[{"name": "ROUND", "value": "2"}]))
        cluster.reaches(State.DEGRADED, revision)
        assert cluster.incarnations() == before
    finally:
        cluster.sh("cp /tmp/client.conf /run/slurmcd")
    cluster.reaches(State.LIVE, revision)
    assert cluster.incarnations() != before


def test_a_worker_that_cant_start_is_rolled_back(cluster):
    good = cluster.status().live_revision
    status = cluster.settled(cluster.push(values=node_set(env=[{"name": "PATH", "value": "/nowhere"}])))
    assert (status.state, status.live_revision) == (State.ROLLED_BACK, good)
    assert [each.id for each in errors(status)] == ["worker-down"]
    assert cluster.sh("srun hostname") == workers(cluster)[0]
    cluster.git("read-tree", "-u", "--reset", good)
    cluster.deploy()


def test_a_fix_goes_at_once_past_a_controller_that_is_stuck_and_the_job_survives_both_restarts(cluster):
    job = cluster.start_job(command=UNTIL_RELEASED)
    cluster.push(values={"controller": {"resources": {"requests": {"cpu": "9000"}}}})
    waits_for(cluster, "Insufficient cpu")
    cluster.deploy(values={"controller": {"resources": {"requests": {"cpu": "11m"}}}})
    assert cluster.jobs()[job] == "RUNNING"
    release_job(cluster, job)


def test_a_new_auth_type_restarts_everything_in_order_once_the_queue_is_empty(cluster):
    cluster.deploy(values={"slurmConfig": {"AuthType": "auth/munge"}})
    assert cluster.config()["AuthType"] == "auth/munge"
    assert cluster.sh("srun hostname") == workers(cluster)[0]


@pytest.mark.parametrize(("state", "while_closed"), [("up", "drain"), ("down", "inactive")])
def test_a_job_submitted_between_the_look_and_the_write_holds_the_commit(
    cluster, monkeypatch, state, while_closed
):
    partitions = {name: f"PartitionName={name}-p Nodes=ALL State={name}\n" for name in ("up", "down")}
    cluster.deploy({"extra.conf": "".join(partitions.values())})
    cluster.stop_daemon()
    look, seen = guard.with_queue, []

    def partition_state():
        return cluster.sh(f"sinfo -h -p {state}-p -o %a")

    def look_then_submit(*arguments, **options):
        found = look(*arguments, **options)
        seen.append(
            (cluster.sh(f"sbatch --parsable -H -p {state}-p --wrap true", check=False), partition_state())
        )
        return found

    monkeypatch.setattr(guard, "with_queue", look_then_submit)
    cluster.write({"extra.conf": "".join(line for name, line in partitions.items() if name != state)})
    tree = FolderTree(cluster.work)
    files = {path: tree.read(path).decode() for path in tree.walk("clusters")}
    status = Branch(str(Remote.parse(str(cluster.remote), "main"))).commit(files)[cluster.name]

    (early, _), late = seen
    assert (status.state, late) == (State.HELD, ("", while_closed))
    assert (cluster.jobs()[early], partition_state()) == ("PENDING", state)
