"""Today's daemon takes over a busy cluster from a release's, with the same repository and the same cache."""

import json
import re
from contextlib import closing

import requests

from tests.support.clusters import UNTIL_RELEASED, new_cluster, release_job
from tests.support.compatible import losses, places
from tests.support.daemon import DaemonProcess
from tests.support.released import TODAY, every_release, installed

SPARE = "PartitionName=spare Nodes=ALL\n"


def ask(version, cluster, command, *options):
    done = version.slurmcd(command, cluster.name, "--format=json", *options)
    assert done.stdout, done.stderr
    answer = json.loads(done.stdout)
    return answer["history"] if command == "history" else answer["clusters"][0]


def outcome_of(version, cluster, revision):
    return ask(version, cluster, "status", f"--wait={revision}", "--timeout=420")


def push(version, cluster, conf):
    return outcome_of(version, cluster, cluster.push({"extra.conf": conf}))


def workloads(cluster):
    """A changed template counts too, since a busy worker's pod is replaced only later."""
    sets = cluster.kube.list("apps/v1", "StatefulSet", cluster.namespace)
    return cluster.incarnations(), {each["metadata"]["name"]: each["spec"]["template"] for each in sets}


def has_made_a_pass(url):
    return re.search(r"(?m)^slurmcd_passes_total\S* [1-9]", requests.get(f"{url}/metrics").text)


@every_release
def test_an_upgrade_keeps_the_hold_the_history_every_pod_and_the_job(lab, tmp_path_factory, commit):
    release = installed(commit)
    with new_cluster(lab, tmp_path_factory, "upgrade") as cluster:
        cluster.program = release.program
        cluster.write({"cluster.yaml": release.read("reconciler/cli/starter/cluster.yaml")})
        first = cluster.push({"extra.conf": SPARE, "files/prolog.d/10-nothing.sh": "#!/bin/sh\n"})
        cluster.start_daemon()
        assert outcome_of(release, cluster, first)["state"] == "Live", cluster.diagnostics()
        job = cluster.start_job("--partition=spare", UNTIL_RELEASED)
        push(release, cluster, f"{SPARE}MaxJobCount=20000 KillWait=45\n")
        push(release, cluster, f"{SPARE}MaxJobCount=20000\n")
        held = push(release, cluster, "MaxJobCount=20000\n")
        cluster.stop_daemon()
        history, before = ask(release, cluster, "history"), workloads(cluster)
        assert [each["state"] for each in history] == ["Held", "Live", "Rejected", "Live"]
        assert "partition-in-use" in [each["id"] for each in held["findings"]]

        daemon = DaemonProcess(
            cluster.log.with_name("today"), cluster.remote, "--listen=0", kubeconfig=lab.kubeconfig
        )
        with closing(daemon):
            url = daemon.wait_for("listening")["url"]
            cluster.eventually(lambda: has_made_a_pass(url), "today's daemon to look at the cluster")

            status = ask(TODAY, cluster, "status")
            kept = {key: held[key] for key in ("state", "desiredRevision", "liveRevision")}
            assert losses(kept, status) == [], daemon.log()
            assert places(held["findings"]) <= places(status["findings"])
            newest, *earlier = ask(TODAY, cluster, "history")
            assert losses(kept, newest) + losses(history[1:], earlier) == []

            harmless = cluster.push({"extra.conf": f"{SPARE}MaxJobCount=20000\nKillWait=45\n"})

            def has_settled():
                # A commit that replaced the busy worker would wait for its job, and never settle.
                assert workloads(cluster) == before
                states = {each["state"] for each in daemon.events("state", desiredRevision=harmless)}
                return states - {"Applying"}

            cluster.eventually(has_settled, "the harmless commit to settle", 420)
            live = outcome_of(TODAY, cluster, harmless)
            assert live["state"] == "Live", daemon.log()
            assert cluster.config()["KillWait"] == "45 sec"
            assert history[1]["steps"].keys() <= live["steps"].keys()
            assert losses([newest, *earlier], ask(TODAY, cluster, "history")[1:]) == []

        assert workloads(cluster) == before
        assert cluster.jobs()[job] == "RUNNING"
        release_job(cluster, job)
