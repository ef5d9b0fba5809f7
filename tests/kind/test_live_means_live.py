"""What is reported `Live` has arrived and was checked, and what never arrives is rolled back."""

import pytest

from reconciler.kube.ref import Ref
from reconciler.state.status import State
from tests.support.answers import found, rows
from tests.support.clusters import errors, new_cluster, node_set

SITE = {
    "volumes": [{"name": "site", "emptyDir": {}}],
    "volumeMounts": [{"name": "site", "mountPath": "/site"}],
}
BASE = {"controller": SITE, **node_set(replicas=1, **SITE)}
INCLUDE = "Include /site/site.conf\n"
# Each has lines of slurm.conf, and what a partition then shows only to a client that has them too.
READ_FROM_THE_CLIENTS_FILE = {
    "preemption": ("PreemptType=preempt/partition_prio\nPreemptMode=REQUEUE\n", "PreemptMode=REQUEUE"),
    "power saving": (
        "SuspendProgram=/bin/true\nResumeProgram=/bin/true\nSuspendTime=86400\n",
        "SuspendTime=",
    ),
}


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "live") as cluster:
        cluster.good = cluster.deploy(values=BASE).live_revision
        cluster.worker = f"{cluster.name}-cpu-0"
        yield cluster


@pytest.fixture(autouse=True)
def the_next_commit_starts_from_the_first(cluster):
    yield
    cluster.git("read-tree", "-u", "--reset", cluster.good)


def status_of(cluster):
    return rows(cluster.slurmcd("status", cluster.name, "--format=json"))[cluster.name]


def on_both(cluster, script):
    return [cluster.sh(script), cluster.sh(script, pod=cluster.worker)]


def test_a_change_after_a_hash_is_delivered_in_a_file_that_slurm_does_not_parse(cluster):
    cluster.deploy({"files/theme.conf": "color=#ff0000\n"})
    cluster.deploy({"files/theme.conf": "color=#00ff00\n"})
    assert on_both(cluster, "cat /etc/slurm/theme.conf") == ["color=#00ff00"] * 2


def test_a_file_with_an_emoji_reaches_the_pods(cluster):
    cluster.deploy({"files/motd": "Welcome \N{ROCKET}\n"})
    assert on_both(cluster, "cat /etc/slurm/motd") == ["Welcome \N{ROCKET}"] * 2


@pytest.mark.parametrize("feature", READ_FROM_THE_CLIENTS_FILE)
def test_a_feature_that_changes_how_partitions_are_shown_goes_live(cluster, feature):
    lines, shown = READ_FROM_THE_CLIENTS_FILE[feature]
    status = cluster.settled(cluster.push({"extra.conf": lines}))
    assert (status.state, status.has_drifted) == (State.LIVE, False), status
    assert shown in cluster.sh("scontrol show partition all")


def test_the_password_in_a_url_reaches_slurm_and_nothing_that_people_read(cluster):
    outputs = {}
    for password in ("first-s3cret", "second-s3cret"):
        cluster.write({"extra.conf": f"JobCompLoc=https://me:{password}@search.example/jobs\n"})
        outputs[f"diff to {password}"] = cluster.slurmcd("diff", ".").stdout
        cluster.deploy()
    assert "second-s3cret" in cluster.sh("cat /etc/slurm/slurm.conf")
    for command in ("status", "history"):
        for format in ("text", "json"):
            outputs[f"{command} as {format}"] = cluster.slurmcd(
                command, cluster.name, "--format", format
            ).stdout
    outputs["the record"] = cluster.kubectl("get", "configmap", f"slurmcd-state-{cluster.name}", "-o", "json")
    # The Event follows the record.
    revision = cluster.git("rev-parse", "HEAD")[:12]
    cluster.eventually(lambda: revision in cluster.kubectl("get", "events"), "the commit's Event")
    outputs["the Events"] = cluster.kubectl("get", "events", "-o", "json")
    outputs["the daemon's log"] = cluster.log.read_text()

    assert [name for name, text in outputs.items() if "s3cret" in text] == []
    assert [name for name, text in outputs.items() if "JobCompLoc" not in text] == []


def test_an_include_on_a_volume_is_live_with_a_lasting_word_on_what_was_not_verified(cluster):
    on_both(cluster, "echo KillWait=9 >/site/site.conf")
    cluster.deploy({"extra.conf": f"KillWait=45\n{INCLUDE}"})
    warnings = found(status_of(cluster), "warning")

    assert "/site/site.conf" in warnings.get("preflight-incomplete", "")
    assert "KillWait should be 45, and the live controller has 9 sec" in warnings["not-verified"]

    cluster.stop_daemon()
    assert cluster.slurmcd("run", "--once", "--repo", str(cluster.remote), *cache_of(cluster)).returncode == 0
    assert found(status_of(cluster), "warning") == warnings


def test_with_an_include_on_a_volume_the_rest_is_still_compared_with_slurm(cluster):
    on_both(cluster, "echo KillWait=9 >/site/site.conf")
    cluster.deploy({"extra.conf": f"{INCLUDE}PartitionName=spare Nodes=ALL\n"})
    cluster.stop_daemon()
    cluster.sh("scontrol delete PartitionName=spare")

    assert cluster.slurmcd("run", "--once", "--repo", str(cluster.remote), *cache_of(cluster)).returncode == 0

    assert "spare" in cluster.sh("sinfo -h -o %R").split()


def cache_of(cluster):
    return "--cache", str(cluster.log.with_name("cache"))


def test_a_wait_for_a_users_job_has_no_deadline_and_says_so(cluster):
    cluster.deploy()
    job = cluster.start_job()
    cluster.push(values=node_set(replicas=0))

    cluster.eventually(lambda: f"job {job} " in cluster.status().message, "the wait for the job")

    status = status_of(cluster)
    assert (status["state"], status["wait"]["deadline"]) == ("Applying", None)
    assert "as long as they need" in status["message"]
    cluster.git("read-tree", "-u", "--reset", cluster.good)
    cluster.deploy()
    assert cluster.jobs()[job] == "RUNNING"
    cluster.sh(f"scancel {job}")


def test_a_controller_whose_new_pod_is_never_made_is_rolled_back_at_the_deadline(cluster):
    """A quota is not known to be in the way until the old pod has gone."""
    good, job = cluster.deploy().live_revision, cluster.submit("--hold")
    pod = Ref("v1", "Pod", cluster.namespace, f"{cluster.name}-controller-0")
    quota = Ref("v1", "ResourceQuota", cluster.namespace, "disk")
    cluster.kubectl("create", "quota", quota.name, "--hard=requests.ephemeral-storage=1Mi")
    cluster.eventually(lambda: cluster.kube.get(quota).get("status", {}).get("used"), "the quota to count")
    revision = cluster.push(values={"controller": {"resources": {"requests": {"ephemeral-storage": "2Mi"}}}})
    cluster.eventually(
        lambda: cluster.kube.get(pod) is None and "the controller's pod" in cluster.status().message,
        "the controller's pod to go",
    )
    cluster.stop_daemon()

    cluster.start_daemon("--wait-timeout=1")

    status = cluster.reaches(State.ROLLED_BACK, revision)
    [cause] = errors(status)
    assert (cause.id, status.live_revision) == ("wait-timed-out", good)
    assert "the controller's pod" in cause.message
    assert cluster.jobs()[job] == "PENDING"
    cluster.stop_daemon()
    cluster.kube.delete(quota)
