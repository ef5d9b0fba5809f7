"""Commits under faults, with jobs running. SLURMCD_CHAOS_ROUNDS and SLURMCD_CHAOS_SEED choose the run."""

import os
import random
import sys
import time

import pytest

from conformance.driver import run
from conformance.lab.running import CONTROL_PLANE
from reconciler.render import labels
from reconciler.state.queries import read_clusters
from reconciler.state.status import State
from tests.support.clusters import new_cluster
from tests.support.doomed_daemon import POINTS

ROUNDS = int(os.environ.get("SLURMCD_CHAOS_ROUNDS", "10"))
SEED = int(os.environ.get("SLURMCD_CHAOS_SEED", "1"))

# It restarts the API server under every other test.
pytestmark = pytest.mark.alone


def restart_api_server(cluster, chance):
    # A changed manifest makes a new pod, which is spared kubelet's growing delay after each crash.
    manifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
    script = f"""sed 's/^  annotations:$/&\\n    restart-{time.time_ns()}: "yes"/' {manifest} >/tmp/manifest
        old=$(pidof kube-apiserver); cp /tmp/manifest {manifest}; kill -KILL $old"""
    run("docker", "exec", CONTROL_PLANE, "sh", "-c", script)
    cluster.eventually(
        lambda: cluster.kubectl("get", "--raw", "/readyz", check=False) == "ok", "the API server"
    )


def restart_controller(cluster, chance):
    time.sleep(chance.uniform(0, 0.8))
    cluster.kubectl("delete", "pod", f"{cluster.name}-controller-0", "--wait=false")


def kill_at_any_moment(cluster, chance):
    time.sleep(chance.uniform(0, 0.8))
    cluster.daemon.kill()
    cluster.daemon.wait()


def faults(chance):
    rare = [restart_api_server] * max(ROUNDS // 50, 1) + [restart_controller] * max(ROUNDS // 25, 1)
    rare += [kill_at_any_moment] * max(ROUNDS // 10, 1)
    points = chance.sample(POINTS, len(POINTS)) * ROUNDS
    return chance.sample([*rare, *points][:ROUNDS], ROUNDS)


def commit_for(cluster, number, chance):
    """Each is unlike the last, and some bring a file, a partition or a whole StatefulSet, or take it away."""
    lines = [f"MaxJobCount={20000 + number}", *chance.choice([[], ["PartitionName=spare Nodes=ALL"]])]
    cluster.write({"extra.conf": "\n".join(lines), "files/note": chance.choice([None, str(number)])})
    empty = chance.choice(
        [None, {"enabled": True, "replicas": 0, "resources": {"limits": {"memory": "1Gi"}}}]
    )
    cluster.edit("values.yaml", {"compute": {"nodes": {"empty": empty}}})
    cluster.git("add", "--all")
    cluster.git("commit", "--message", str(number))


def expect_converged(cluster, revision):
    cluster.reaches(State.LIVE, revision)
    lines = (cluster.spec / "extra.conf").read_text().split()
    live = cluster.eventually(
        lambda: cluster.sh("scontrol show config; sinfo -h -o %R=%a", check=False), "Slurm"
    )
    assert f"MaxJobCount             = {lines[0].split('=')[1]}" in live
    assert ("spare=up" in live, "=drain" in live) == ("PartitionName=spare" in lines, False)
    sets = cluster.kube.list("apps/v1", "StatefulSet", cluster.namespace, labels=labels.CLUSTER)
    assert len(sets) == 2 + ("empty" in (cluster.spec / "values.yaml").read_text())


def test_the_cluster_converges_on_the_tip_with_no_orphan_and_no_lost_job(lab, tmp_path_factory, tmp_path):
    chance, order = random.Random(SEED), tmp_path / "order"
    with new_cluster(lab, tmp_path_factory, "chaos") as cluster:
        cluster.program = (sys.executable, "-m", "tests.support.doomed_daemon", str(order))
        cluster.deploy({"extra.conf": "MaxJobCount=10000"})
        for _ in range(2):
            cluster.start_job("--exclusive", "sleep 86400")
        cluster.submit()
        jobs, pods = cluster.jobs(), cluster.incarnations()
        pushed = []

        for number, fault in enumerate(faults(chance)):
            print(f"round {number}: {getattr(fault, '__name__', fault)}", flush=True)
            way = chance.choice(["push", "push", "rewrite", "go back"] if len(pushed) > 2 else ["push"])
            if way != "push":
                cluster.git("reset", "--hard", chance.choice([each for each in pushed if each != pushed[-1]]))
            if way != "go back":
                commit_for(cluster, number, chance)
            pushed.append(revision := cluster.git("rev-parse", "HEAD"))
            if fault in POINTS:
                order.write_text(f"{fault} of {revision}")
            cluster.git("push", "--force", "origin", "main")
            if fault in POINTS:
                cluster.eventually(lambda: cluster.daemon.poll() is not None, f"the kill {fault}")
            else:
                fault(cluster, chance)
            if cluster.daemon.poll() is not None:
                cluster.start_daemon()
            expect_converged(cluster, revision)
            assert cluster.jobs() == jobs

        workers = [name for name in pods if "-cpu-" in name]
        assert [cluster.incarnations()[name] for name in workers] == [pods[name] for name in workers]
        assert all("sleep 86400" in cluster.sh("ps ax", pod=name) for name in workers)
        cluster.deploy({"extra.conf": ""})
        # With every worker busy, a watch may still be keeping the release from before its change.
        record = read_clusters(cluster.kube, cluster.name)[0].record
        kept = {record.good, *(record.watch.fallbacks if record.watch else ())}
        cluster.eventually(
            lambda: len(cluster.kube.list("v1", "Secret", cluster.namespace)) == 1 + len(kept),
            "only the keys and those releases",
        )
        assert len(cluster.kube.list("v1", "Pod", cluster.namespace, labels=f"{labels.NAME}=preflight")) == 1
