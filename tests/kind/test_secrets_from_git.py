"""Secrets that SOPS has encrypted, in real pods."""

import pytest

from conformance.subjects.whole import small_accounting
from reconciler.state.status import State
from tests.support.clusters import new_cluster, node_set
from tests.support.sops import Key, use_sops

FILE = "secrets/site.yaml"


@pytest.fixture(scope="module")
def key(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        use_sops(patch)
        yield Key(tmp_path_factory.mktemp("key"))


@pytest.fixture(scope="module")
def cluster(lab, tmp_path_factory, key):
    with new_cluster(lab, tmp_path_factory, "sops", f"--secrets={key.folder}") as cluster:
        variable = {"name": "LICENCE", "valueFrom": {"secretKeyRef": {"name": "site", "key": "licence"}}}
        cluster.edit("values.yaml", small_accounting(lab.image()))
        cluster.deploy(
            {FILE: key.seal("site", **{"licence": "first $1", "db-password": "old-password"})},
            node_set(replicas=1, env=[variable]) | {"accounting": {"database": {"existingSecret": "site"}}},
        )
        yield cluster


def change(cluster, key, name, value):
    """Returns the pods that it has replaced."""
    before = cluster.incarnations()
    revision = cluster.push({FILE: key.set((cluster.spec / FILE).read_text(), name, value)})
    assert cluster.settled(revision).state is State.LIVE, cluster.diagnostics()
    return {pod for pod, now in cluster.incarnations().items() if now != before.get(pod)}


def test_a_worker_gets_the_value_and_a_new_one_when_it_next_starts(cluster, key):
    worker = cluster.pod("slurmd")
    assert cluster.sh("printenv LICENCE", pod=worker) == "first $1"
    assert change(cluster, key, "licence", "second") == set()
    cluster.kubectl("delete", "pod", worker)
    cluster.eventually(
        lambda: cluster.kubectl("exec", worker, "--", "printenv", "LICENCE", check=False) == "second",
        "the new worker",
    )


def test_a_new_database_password_is_taken_up_on_both_sides_and_costs_no_job(cluster, key):
    job = cluster.start_job()
    replaced = change(cluster, key, "db-password", "new-password")
    assert replaced == {f"{cluster.name}-database-0", f"{cluster.name}-accounting-0"}
    assert "new-password" in cluster.sh("cat /etc/slurm/slurmdbd.conf", pod=cluster.pod("slurmdbd"))
    cluster.eventually(lambda: "normal" in cluster.sh("sacctmgr -n show qos", check=False), "slurmdbd")
    assert cluster.jobs()[job] == "RUNNING"
    assert "new-password" not in cluster.log.read_text()
