"""One cluster with running and queued jobs takes each bad commit in turn, and a good one after each."""

import itertools

import pytest

from reconciler.state.status import State
from tests.support.clusters import errors, new_cluster, node_set

SMALL = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}}
BASE = {
    "slurmConfig": {"MinJobAge": 2},
    "partitions": {"batch": {"enabled": True, "config": {"Nodes": "ALL"}}},
    "compute": {
        "nodes": {"cpu": {"replicas": 1}, "big": {"enabled": True, "replicas": 1, "resources": SMALL}}
    },
}
_KILL_WAITS = itertools.count(40)


def conf(text):
    return {"files": {"extra.conf": f"# A comment, so that the line is the second.\n{text}\n"}}


def slurm_config(**keys):
    return {"values": {"slurmConfig": keys}}


# Each is a commit, and the id that it must get where only one will do.
REJECTED = {
    "two directives": (conf("MaxJobCount=20000 Prolog=/x"), "two-directives"),
    "an unknown key": (conf("MaxJobCont=20000"), None),
    "a word for a number": (conf("KillWait=soon"), None),
    "no value": (conf("KillWait="), None),
    "a conflict marker": (conf("<<<<<<< HEAD"), None),
    "Include with =": (conf("Include=more.conf"), None),
    "a missing Include": (conf("Include /opt/nowhere.conf"), None),
    "a cgroup.conf key": (conf("ConstrainRAMSpace=yes"), None),
    "an owned key": (conf("slurmctldport=7000"), "owned-key"),
    "an unknown node set": (conf("PartitionName=p Nodes=nosuchset"), None),
    "a second partition of one name": (conf("PartitionName=batch Nodes=ALL"), None),
    "a bad scheduler": (conf("SchedulerType=sched/nope"), None),
    "a plugin that kills only workers": (conf("TaskPlugin=task/nope"), None),
    "a missing Prolog": (conf("Prolog=/opt/nope.sh"), "missing-script"),
    "a missing controller Epilog": (conf("EpilogSlurmctld=/opt/nope.sh"), "missing-script"),
    "broken YAML": ({"files": {"values.yaml": "slurmConfig: [\n"}}, None),
    "a wrong type": ({"values": node_set(replicas="many")}, None),
    "a path out of the repository": ({"files": {"cluster.yaml": "values: [../../../x.yaml]\n"}}, None),
    "a broken topology": ({"files": {"files/topology.yaml": "- topology: t\n  tree: [\n"}}, None),
    "a required plugin that is missing": (
        {"values": {"compute": {"plugstackConfig": ["required /no.so"]}}},
        None,
    ),
    "an image that can't be had": (
        {"values": node_set(image={"repository": "localhost/none", "tag": "1"})},
        "image-unusable",
    ),
    "a mount with no volume": (
        {"values": node_set(volumeMounts=[{"name": "no", "mountPath": "/no"}])},
        "object-refused",
    ),
    "state off the volume": (slurm_config(StateSaveLocation="/tmp/state"), "state-not-on-volume"),
}
HELD = {
    "a partition removed": ({"values": {"partitions": {"batch": None}}}, "partition-in-use"),
    "a partition renamed": (
        {"values": {"partitions": {"batch": None, "b2": BASE["partitions"]["batch"]}}},
        "partition-in-use",
    ),
    "a node set removed": ({"values": {"compute": {"nodes": {"big": None}}}}, "node-set-in-use"),
    "every node set removed": ({"values": {"compute": {"nodes": None}}}, "render-shrank"),
    "MaxJobCount below the queue": (conf("MaxJobCount=3"), "queue-exceeds-limit"),
    "MaxNodeCount below the nodes": (conf("MaxNodeCount=1"), "nodes-exceed-limit"),
    "a new state location": (slurm_config(StateSaveLocation="/var/spool/slurmctld/new"), "state-left-behind"),
    "a new cluster name": (slurm_config(ClusterName="other"), "state-left-behind"),
    "a new auth type": (slurm_config(AuthType="auth/munge"), "unsafe-under-jobs"),
    "a new process tracker": (conf("ProctrackType=proctrack/pgid"), "unsafe-under-jobs"),
    "a deleted cluster": ({"files": {"cluster.yaml": None}}, "cluster-removed"),
    "a new namespace": ({"files": {"cluster.yaml": "namespace: elsewhere\n"}}, "cluster-removed"),
}
# With preflight off. `check` can't know what is in a file on the pods' own disks.
ROLLED_BACK = {
    "a file that slurmctld refuses": ("Bogus=1", "KillWait=9", "Bogus"),
    "a file that only the workers refuse": ("KillWait=9", "TaskPlugin=task/nope", "task/nope"),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "guard") as cluster:
        cluster.good = cluster.deploy(values=BASE).live_revision
        cluster.start_job(f"-p batch --exclusive -w {cluster.name}-cpu-0")
        cluster.start_job(f"-p all --exclusive -w {cluster.name}-big-0")
        for _ in range(3):
            cluster.submit("-p batch")
        cluster.at_first = cluster.jobs(), cluster.incarnations()
        assert sorted(cluster.jobs().values()) == ["PENDING"] * 3 + ["RUNNING"] * 2
        yield cluster


@pytest.fixture(autouse=True)
def a_good_commit_follows_and_nothing_was_lost(cluster):
    yield
    cluster.git("read-tree", "-u", "--reset", cluster.good)
    seconds = next(_KILL_WAITS)
    cluster.good = cluster.deploy({"extra.conf": f"KillWait={seconds}\n"}).live_revision
    assert cluster.config()["KillWait"] == f"{seconds} sec"
    assert (cluster.jobs(), cluster.incarnations()) == cluster.at_first


@pytest.mark.parametrize("case", REJECTED)
def test_a_bad_commit_is_rejected(cluster, case):
    commit, id = REJECTED[case]
    status = cluster.settled(cluster.push(**commit))
    assert (status.state, status.live_revision) == (State.REJECTED, cluster.good), status
    assert id is None or id in [each.id for each in errors(status)]
    if "extra.conf" in commit.get("files", {}):
        assert (errors(status)[0].file, errors(status)[0].line) == (f"clusters/{cluster.name}/extra.conf", 2)


@pytest.mark.parametrize("case", HELD)
def test_a_destructive_commit_is_held(cluster, case):
    commit, id = HELD[case]
    status = cluster.settled(cluster.push(**commit))
    assert (status.state, status.live_revision) == (State.HELD, cluster.good), status
    finding = next(each for each in errors(status) if each.id == id)
    assert id in ("render-shrank", "nodes-exceed-limit") or "(root, running)" in finding.message
    assert set(cluster.sh("sinfo -h -o %a").split()) == {"up"}


def test_an_older_slurm_for_the_controller_is_held(cluster, lab):
    if lab.release != "26.05":
        pytest.skip("The lab has no older release.")
    repository, _, tag = lab.load(lab.image("24.11")).rpartition(":")
    cluster.edit("cluster.yaml", {"slurm": "24.11"})
    status = cluster.settled(
        cluster.push(values={"controller": {"image": {"repository": repository, "tag": tag}}})
    )
    assert (status.state, [each.id for each in errors(status)]) == (State.HELD, ["slurm-downgrade"])


def test_diff_tells_of_a_hold_beforehand(cluster):
    cluster.edit("values.yaml", {"partitions": {"batch": None}})
    done = cluster.slurmcd("diff", ".")
    assert done.returncode == 1
    assert "would be held" in done.stdout
    assert "partition-in-use" in done.stdout


def test_a_partition_made_by_hand_holds_any_commit_until_its_job_has_gone(cluster):
    cluster.sh("scontrol create PartitionName=adhoc Nodes=ALL")
    job = cluster.submit("-p adhoc")
    revision = cluster.push({"extra.conf": "KillWait=11\n"})
    assert f"job {job} (root, pending)" in cluster.settled(revision).message
    cluster.sh(f"scancel {job}")
    cluster.reaches(State.LIVE, revision)
    assert job not in cluster.jobs()


def test_an_approval_lets_one_revision_through(cluster):
    cluster.deploy({"extra.conf": "PartitionName=spare Nodes=ALL\n"})
    job = cluster.submit("-p spare")
    first = cluster.push({"extra.conf": ""})
    assert cluster.settled(first).state is State.HELD
    second = cluster.push({"extra.conf": "KillWait=12\n"})
    assert cluster.settled(second).state is State.HELD
    assert cluster.slurmcd("approve", cluster.name, "--revision", first).returncode == 1
    assert cluster.slurmcd("approve", cluster.name, "--revision", second).returncode == 0
    assert cluster.settled(second).state is State.LIVE
    cluster.eventually(lambda: job not in cluster.jobs(), "the approved loss")


def write_included(cluster, on_controller, on_workers):
    cluster.sh(f"echo {on_controller} >/tmp/local.conf")
    for worker in ("cpu-0", "big-0"):
        cluster.sh(f"echo {on_workers} >/tmp/local.conf", pod=f"{cluster.name}-{worker}")


@pytest.fixture
def without_preflight(cluster):
    cluster.stop_daemon()
    cluster.start_daemon("--no-preflight")
    yield
    cluster.stop_daemon()


@pytest.mark.parametrize("case", ROLLED_BACK)
def test_a_fault_past_preflight_is_rolled_back_with_slurms_error(cluster, without_preflight, case):
    on_controller, on_workers, said = ROLLED_BACK[case]
    write_included(cluster, on_controller, on_workers)
    before = cluster.config()["KillWait"]
    status = cluster.settled(cluster.push({"extra.conf": "Include /tmp/local.conf\n"}))
    assert (status.state, status.live_revision) == (State.ROLLED_BACK, cluster.good), status
    assert said in status.message
    assert cluster.config()["KillWait"] == before
    assert "local.conf" not in cluster.kubectl("get", "configmap", f"{cluster.name}-config", "-o", "yaml")


def test_a_commit_whose_reconfigure_failed_once_is_tried_again_on_request(cluster, without_preflight):
    write_included(cluster, "Bogus=1", "KillWait=9")
    revision = cluster.push({"extra.conf": "Include /tmp/local.conf\n"})
    assert cluster.settled(revision).state is State.ROLLED_BACK
    write_included(cluster, "KillWait=9", "KillWait=9")
    assert cluster.slurmcd("retry", cluster.name).returncode == 0
    assert cluster.settled(revision).state is State.LIVE
    assert cluster.config()["KillWait"] == "9 sec"
