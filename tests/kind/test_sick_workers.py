"""One worker's fault stops no commit, and a pod that can't start says why."""

import json
from contextlib import contextmanager

import pytest

from conformance.subjects.commands import LOADED
from reconciler.state.status import State
from tests.support import judged
from tests.support.clusters import errors, new_cluster, node_set
from tests.support.judged import conf, said, warnings

pytestmark = pytest.mark.long

CACHE = "/var/spool/slurmd/conf-cache/slurm.conf"


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory):
    with new_cluster(lab, tmp_path_factory, "sick", "--resync=5") as cluster:
        judged.start(cluster)
        cluster.well, cluster.sick = (f"{cluster.name}-cpu-{ordinal}" for ordinal in (0, 1))
        yield cluster


def reconfigures(cluster):
    return int(cluster.sh(f"grep -c '{LOADED}' /var/log/slurm/slurmctld.log"))


def await_recovery(cluster):
    cluster.eventually(lambda: cluster.sh("sinfo -h -N -o %t | sort -u") == "idle", "every worker to be idle")
    cluster.eventually(lambda: not warnings(cluster.status()), "the warnings to go")


def set_down(cluster, nodes, options):
    """Slurm itself lifts a DOWN at the answer to any message that was already on its way to the node."""

    def lasts():
        cluster.sh(f"scontrol update NodeName={','.join(nodes)} State=DOWN {options}; sleep 3")
        return all("DOWN" in cluster.nodes()[each]["State"] for each in nodes)

    cluster.eventually(lasts, "the DOWN to last")


@contextmanager
def frozen(cluster, worker):
    cluster.sh("pkill -STOP slurmd", worker)
    try:
        yield
    finally:
        cluster.sh("pkill -CONT slurmd", worker)


def test_a_hung_worker_is_named_and_left_behind_and_catches_up(cluster):
    before = reconfigures(cluster)
    with frozen(cluster, cluster.sick):
        assert warnings(cluster.deploy(**conf("KillWait=32"))) == ["worker-behind"]
        assert cluster.sick in said(cluster)
        prolog = {"files/prolog.d/10-x.sh": "#!/bin/sh\ntrue\n"}
        assert warnings(cluster.deploy(conf("KillWait=33")["files"] | prolog)) == ["worker-behind"]
        assert cluster.sh("srun hostname") == cluster.well
        assert reconfigures(cluster) == before + 2
        shown = f"{cluster.sick} is "
        cluster.eventually(lambda: shown in cluster.slurmcd("status", cluster.name).stdout, "its health")
    await_recovery(cluster)
    assert "KillWait=33" in cluster.sh(f"cat {CACHE}", cluster.sick)
    assert reconfigures(cluster) <= before + 3
    judged.a_new_job_runs(cluster)


def test_a_worker_that_never_heard_of_the_change_gets_one_reconfigure(cluster):
    with frozen(cluster, cluster.sick):
        cluster.deploy(**conf("KillWait=34"))
        cluster.stop_daemon()
    cluster.eventually(lambda: "KillWait=34" in cluster.sh(f"cat {CACHE}", cluster.sick), "the late message")
    # As if that message had expired on its way.
    cluster.sh(f"sed -i s/KillWait=34/KillWait=33/ {CACHE}", cluster.sick)
    before = reconfigures(cluster)
    cluster.start_daemon()
    await_recovery(cluster)
    assert "KillWait=34" in cluster.sh(f"cat {CACHE}", cluster.sick)
    assert reconfigures(cluster) == before + 1


@pytest.mark.parametrize(
    "commit",
    [
        conf("KillWait=35"),
        {"values": {"controller": {"resources": {"requests": {"cpu": "11m"}}}}},
        {"values": node_set(env=[{"name": "ROUND", "value": "1"}])},
    ],
    ids=["a reconfigure", "a new controller", "a roll"],
)
def test_an_admins_down_outlives(cluster, commit):
    set_down(cluster, [cluster.sick], "Reason='the fan; $(really)'")
    job = cluster.submit(f"-w {cluster.sick}", "true")
    cluster.deploy(**commit)
    cluster.eventually(lambda: "DOWN" in cluster.nodes()[cluster.sick]["State"], "it to be down", 30)
    assert cluster.nodes()[cluster.sick]["Reason"].startswith("the fan; $(really) [")
    assert cluster.jobs()[job] == "PENDING"
    cluster.sh(f"scontrol update NodeName={cluster.sick} State=RESUME")
    assert cluster.await_end(job) == "COMPLETED"
    await_recovery(cluster)


def test_a_down_that_was_to_end_by_itself_still_does(cluster):
    set_down(cluster, [cluster.sick], "Reason=fan ResumeAfter=20")
    cluster.deploy(**conf("KillWait=37"))
    await_recovery(cluster)


def test_a_cluster_with_no_usable_worker_is_degraded_and_still_takes_commits(cluster):
    both = f"NodeName={cluster.well},{cluster.sick}"
    set_down(cluster, [cluster.well, cluster.sick], "Reason=flood")
    revision = cluster.push(**conf("KillWait=36"))
    status = cluster.reaches(State.DEGRADED, revision)
    assert ([each.id for each in errors(status)], status.live_revision) == (["no-usable-worker"], revision)
    assert cluster.config()["KillWait"] == "36 sec"
    cluster.sh(f"scontrol update {both} State=RESUME")
    cluster.reaches(State.LIVE, revision)
    await_recovery(cluster)


def mounting(source):
    return {"volumes": [{"name": "x", **source}], "volumeMounts": [{"name": "x", "mountPath": "/x"}]}


def test_no_worker_is_taken_away_for_a_secret_that_is_not_there(cluster):
    before = cluster.incarnations()
    revision = cluster.push(values=node_set(**mounting({"secret": {"secretName": "licence"}})))
    [finding] = errors(cluster.reaches(State.REJECTED, revision))
    assert (finding.id, finding.file.rpartition("/")[2]) == ("missing-object", "values.yaml")
    assert "no Secret licence" in finding.message
    assert cluster.incarnations() == before
    cluster.kubectl("create", "secret", "generic", "licence", "--from-literal=key=1")
    cluster.reaches(State.LIVE, revision)


def test_a_new_pod_waits_in_kubernetes_own_words(cluster, tmp_path):
    def waits_for(words, **values):
        like_the_others = {"enabled": True, "replicas": 1, "volumes": None, "volumeMounts": None}
        cluster.push(values={"compute": {"nodes": {"more": like_the_others | values}}})
        cluster.eventually(lambda: words in cluster.status().message, f"a wait for {words}")

    good = cluster.status().live_revision
    waits_for('configmap "absent" not found', **mounting({"configMap": {"name": "absent"}}))

    wanted = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "nope",
        "resources": {"requests": {"storage": "1Gi"}},
    }
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data"},
        "spec": wanted,
    }
    (tmp_path / "claim.json").write_text(json.dumps(claim))
    cluster.kubectl("create", "-f", str(tmp_path / "claim.json"))
    waits_for("its claim data is not bound", **mounting({"persistentVolumeClaim": {"claimName": "data"}}))

    cluster.kubectl("create", "quota", "few", "--hard=pods=1")
    waits_for("quota: few")
    cluster.kubectl("delete", "quota", "few")
    cluster.git("read-tree", "-u", "--reset", good)
    cluster.deploy()
