"""Slurm's files under Slinky's operator, from its chart's values: changed, held and rolled back."""

import re

import pytest

from conformance.lab.running import CONTROL_PLANE
from reconciler.state.status import State
from tests.support.clusters import UNTIL_RELEASED, errors, release_job
from tests.support.slinky import EXTRA_CONF, cpu, either_operator, operated_cluster

pytestmark = pytest.mark.long


@either_operator
def cluster(request, lab, tmp_path_factory):
    """Under whichever release is installed."""
    with operated_cluster(request, lab, tmp_path_factory, "files", release=None) as cluster:
        cluster.begin(lab.image_for_slinky(), cluster.release, replicas=1)
        cluster.deploy()
        yield cluster


def lines(text=""):
    return {"controller": {"extraConf": EXTRA_CONF + text}}


def run_a_job(cluster):
    assert cluster.await_end(cluster.submit(command="true")) == "COMPLETED"


def test_a_value_goes_live_under_a_running_job_with_no_pod_restarted(cluster):
    job, before = cluster.start_job(command=UNTIL_RELEASED), cluster.incarnations()

    cluster.deploy(values=lines("MaxJobCount=20000\n"))

    assert cluster.config()["MaxJobCount"] == "20000"
    assert cluster.incarnations() == before
    release_job(cluster, job)


def test_a_script_that_is_added_to_a_config_map_or_removed_from_it_reaches_slurm_conf(cluster):
    """The operator does not watch those ConfigMaps."""
    scripts = {name: f"#!/bin/sh\ntouch /tmp/{name}\n" for name in ("a", "b")}
    cluster.deploy(values={"prologScripts": {"a": scripts["a"]}})
    before = cluster.incarnations()

    cluster.deploy(values={"prologScripts": {"a": None, "b": scripts["b"]}})
    cluster.sh("rm -f /tmp/a /tmp/b", cluster.pod_of("cpu-0"))
    run_a_job(cluster)

    assert cluster.sh("ls /tmp/[ab]", cluster.pod_of("cpu-0")) == "/tmp/b"
    assert cluster.incarnations() == before


def test_a_prolog_that_fails_is_rolled_back(cluster):
    status = cluster.settled(cluster.push(values={"prologScripts": {"c": "#!/bin/sh\nexit 1\n"}}))

    assert (status.state, errors(status)[0].id) == (State.ROLLED_BACK, "jobs-fail"), cluster.diagnostics()
    run_a_job(cluster)
    cluster.deploy(values={"prologScripts": {"c": None}})


def test_a_limit_that_would_strand_a_queued_job_is_held_at_its_line(cluster):
    job = cluster.submit("--hold --time=60")

    held = cluster.settled(cluster.push(values={"partitions": {"all": {"configMap": {"MaxTime": 5}}}}))

    [finding] = errors(held)
    assert (held.state, finding.id) == (State.HELD, "jobs-would-be-stranded")
    assert "MaxTime" in (cluster.work / finding.file).read_text().split("\n")[finding.line - 1]
    cluster.deploy(values={"partitions": {"all": {"configMap": None}}})
    cluster.sh(f"scancel {job}")


def test_a_default_that_no_node_can_meet_fails_the_trial(cluster):
    status = cluster.settled(cluster.push({"extra.conf": "DefMemPerCPU=100000000\n"}))

    assert [(each.id, each.line) for each in errors(status)] == [("trial-failed", 1)], cluster.diagnostics()
    cluster.deploy({"extra.conf": ""})


def test_a_size_that_the_state_volume_does_not_get_is_told(cluster):
    size = {"resources": {"requests": {"storage": "8Gi"}}}
    status = cluster.deploy(values={"controller": {"persistence": size}})

    assert "stays at 4Gi" in " ".join(each.message for each in status.findings)
    cluster.deploy(values={"controller": {"persistence": None}})


def test_what_the_webhook_denies_is_rejected_in_its_words(cluster):
    if not cluster.slinky:
        pytest.skip("The stand-in's webhook runs in the api tier.")
    status = cluster.settled(cluster.push(values={"clusterName": "another"}))

    assert status.state is State.REJECTED
    assert "cannot change ClusterName" in errors(status)[0].message
    cluster.deploy(values={"clusterName": None})


def test_a_worker_is_replaced_only_once_its_job_has_ended(cluster):
    job, before = cluster.start_job(command=UNTIL_RELEASED), cluster.workers()

    revision = cluster.push(values=cpu(extraConf="Weight=3"))
    cluster.waits_for(f"cpu-0 to drain, which runs job {job}")
    assert cluster.workers() == before
    release_job(cluster, job)

    cluster.reaches(State.LIVE, revision)
    assert cluster.nodes()["cpu-0"]["Weight"] == "3"
    run_a_job(cluster)


def test_the_topology_follows_the_labels_of_nodes(cluster):
    label, before = f"test.slurmcd.io/{cluster.name}", cluster.incarnations()

    def shown():
        return cluster.sh("scontrol show topology tree", check=False)

    try:
        cluster.kubectl("label", "node", CONTROL_PLANE, f"{label}=first")
        cluster.edit("cluster.yaml", {"topology": {"labels": [label]}})
        cluster.deploy()
        assert re.search("SwitchName=LG-first .*Nodes=cpu-0", shown())

        cluster.kubectl("label", "node", CONTROL_PLANE, f"{label}=second", "--overwrite")
        cluster.eventually(lambda: "LG-second" in shown(), "the new leaf")
        run_a_job(cluster)
        assert cluster.incarnations() == before
    finally:
        cluster.kubectl("label", "node", CONTROL_PLANE, f"{label}-")
