"""Commits under faults, with jobs running. SLURMCD_CHAOS_ROUNDS and SLURMCD_CHAOS_SEED choose the run."""

import os
import random
import sys
import time
from contextlib import ExitStack
from functools import partial

import pytest

from conformance.driver import run
from conformance.lab.running import CONTROL_PLANE
from conformance.subjects.whole import small_accounting
from reconciler.render import labels
from reconciler.state.queries import read_clusters
from reconciler.state.status import State
from tests.support import faults
from tests.support.clusters import new_cluster
from tests.support.doomed_daemon import POINTS
from tests.support.judged import warnings
from tests.support.observer import Observer

ROUNDS = int(os.environ.get("SLURMCD_CHAOS_ROUNDS", "10"))
SEED = int(os.environ.get("SLURMCD_CHAOS_SEED", "1"))
RESYNC = 5
# Seconds, as docs/how-to/monitoring.md states them.
MOST_UNTRUE = RESYNC + 60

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


def lasting_faults(name):
    return {
        **{f"freeze {each}": partial(faults.frozen, daemon=each) for each in faults.DAEMONS},
        **{f"kill {each}": partial(faults.killed, daemon=each) for each in faults.DAEMONS},
        "delete the keys": lambda cluster: faults.lost(cluster, "keys", f"secret/{name}-keys"),
        "delete the password": lambda cluster: faults.lost(cluster, "keys", f"secret/{name}-database"),
        "delete the state": lambda cluster: faults.lost(
            cluster, "state", f"pvc/{name}-state", f"pod/{name}-controller-0"
        ),
        "delete the database": lambda cluster: faults.lost(
            cluster, "database", f"pvc/{name}-database", f"pod/{name}-database-0"
        ),
    }


def schedule(chance):
    rare = [restart_api_server] * max(ROUNDS // 50, 1) + [restart_controller] * max(ROUNDS // 25, 1)
    rare += [kill_at_any_moment] * max(ROUNDS // 10, 1)
    lasting = chance.sample([*lasting_faults("")], len(lasting_faults(""))) * ROUNDS
    points = chance.sample(POINTS, len(POINTS)) * ROUNDS
    return chance.sample([*rare, *lasting[: ROUNDS * 3 // 10], *points][:ROUNDS], ROUNDS)


def idle_set(number):
    resources = {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}}
    workers = {
        "enabled": True,
        "replicas": 1,
        "resources": resources,
        "env": [{"name": "N", "value": str(number)}],
    }
    return {"compute": {"nodes": {"idle": workers}}}


def commit_for(cluster, number, chance):
    """Each is unlike the last. Some bring or take a script, a partition or a StatefulSet, or roll a pod."""
    lines = [f"MaxJobCount={20000 + number}", *chance.choice([[], ["PartitionName=spare Nodes=ALL"]])]
    cluster.write({"extra.conf": "\n".join(lines), "files/note": chance.choice([None, str(number)])})
    if chance.random() < 0.2:
        cluster.write({"files/prolog.d/10.sh": chance.choice([None, f"#!/bin/sh\n: {number}\n"])})
    if chance.random() < 0.15:
        cluster.edit("values.yaml", idle_set(number))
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
    assert len(sets) == 5 + ("empty" in (cluster.spec / "values.yaml").read_text())


def under_a_lasting_fault(cluster, fault, push, chance):
    when = "before" if fault.startswith("delete") else chance.choice(["before", "after", "unseen"])
    if when == "after":
        push()
        time.sleep(chance.uniform(0, 1))
    with lasting_faults(cluster.name)[fault](cluster):
        if when == "before":
            push()
        if fault == "freeze slurmd":
            status = cluster.reaches(State.LIVE, push())
            assert when == "after" or "worker-behind" in warnings(status)
        elif fault.startswith("freeze"):
            # With no push to prompt it, the daemon has to find this out by itself.
            cluster.eventually(lambda: cluster.status().state is not State.LIVE, "it to be noticed")
            time.sleep(chance.uniform(0, 5))
    push()


def fill_worker(cluster, ordinal):
    job = cluster.start_job(f"--exclusive -w {cluster.name}-cpu-{ordinal}", "sleep 86400")
    # A slurmctld that is killed forgets what it has yet to save, which it does within 5 s.
    time.sleep(6)
    return job


def test_the_cluster_converges_on_the_tip_with_no_orphan_and_no_lost_job(lab, tmp_path_factory, tmp_path):
    chance, order, pushed = random.Random(SEED), tmp_path / "order", []
    with new_cluster(lab, tmp_path_factory, "chaos", f"--resync={RESYNC}") as cluster, ExitStack() as stack:
        cluster.program = (sys.executable, "-m", "tests.support.doomed_daemon", str(order))
        first = cluster.deploy(
            {"extra.conf": "MaxJobCount=10000"}, small_accounting(lab.image()) | idle_set(-1)
        )
        counts = {first.live_revision: 10000}
        queued = cluster.submit("--begin=now+7days")
        running = [fill_worker(cluster, ordinal) for ordinal in (0, 1)]
        workers = {name: each for name, each in cluster.incarnations().items() if "-cpu-" in name}
        observer = stack.enter_context(Observer(cluster, counts))

        for number, fault in enumerate(schedule(chance)):
            print(f"{time.strftime('%X')} round {number}: {getattr(fault, '__name__', fault)}", flush=True)
            way = chance.choice(["push", "push", "rewrite", "go back"] if len(pushed) > 2 else ["push"])
            if way != "push":
                cluster.git("reset", "--hard", chance.choice([each for each in pushed if each != pushed[-1]]))
            if way != "go back":
                commit_for(cluster, number, chance)
            pushed.append(revision := cluster.git("rev-parse", "HEAD"))
            counts.setdefault(revision, 20000 + number)

            def push(revision=revision):
                cluster.git("push", "--force", "origin", "main")
                return revision

            if fault in POINTS:
                order.write_text(f"{fault} of {revision}")
                push()
                cluster.eventually(lambda: cluster.daemon.poll() is not None, f"the kill {fault}")
            elif callable(fault):
                push()
                fault(cluster, chance)
            else:
                under_a_lasting_fault(cluster, fault, push, chance)
            if cluster.daemon.poll() is not None:
                cluster.start_daemon()
            if fault == "kill slurmd":
                # That has ended its job, whatever Slurm shows for now.
                cluster.sh(f"scancel {running[1]}")
                cluster.await_end(running[1])
                running[1] = fill_worker(cluster, 1)
                victim = f"{cluster.name}-cpu-1"
                workers[victim] = cluster.incarnations()[victim]
            expect_converged(cluster, revision)
            unfinished = {
                id: state for id, state in cluster.jobs().items() if state in ("RUNNING", "PENDING")
            }
            assert unfinished == {queued: "PENDING", **dict.fromkeys(running, "RUNNING")}
            assert observer.is_alive()
            assert max(observer.longest.values(), default=0) <= MOST_UNTRUE, observer.longest

        stack.close()
        print(f"In {observer.looks} looks, `Live` was untrue for at most these seconds: {observer.longest}")
        assert observer.looks > ROUNDS
        assert {name: cluster.incarnations()[name] for name in workers} == workers
        assert all("sleep 86400" in cluster.sh("ps ax", pod=name) for name in workers)
        cluster.deploy({"extra.conf": ""})
        # With every worker busy, a watch may still be keeping the release from before its change.
        record = read_clusters(cluster.kube, cluster.name)[0].record
        kept = {record.good, *(record.watch.fallbacks if record.watch else ())}
        cluster.eventually(
            lambda: len(cluster.kube.list("v1", "Secret", cluster.namespace)) == 2 + len(kept),
            "only the keys, the password and those releases",
        )
        assert len(cluster.kube.list("v1", "Pod", cluster.namespace, labels=f"{labels.NAME}=preflight")) == 1
