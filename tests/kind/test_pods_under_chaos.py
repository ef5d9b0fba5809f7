"""Pods and their jobs under faults. SLURMCD_CHAOS_ROUNDS and SLURMCD_CHAOS_SEED choose the run."""

import os
import random
import time
from collections import Counter, defaultdict
from functools import partial

import pytest

from conformance.subjects.sharing import GUEST, guests_of, share_workers
from reconciler.kube.watch import Watcher
from tests.support.clusters import new_cluster, node_set

ROUNDS = int(os.environ.get("SLURMCD_CHAOS_ROUNDS", "10"))
SEED = int(os.environ.get("SLURMCD_CHAOS_SEED", "1"))
MOST_PODS = 7

pytestmark = pytest.mark.long


def place_of(pod):
    """Its job, its worker and the job's run, read with none of the scheduler's code."""
    return tuple(pod["metadata"].get("annotations", {}).get("slurmcd.io/placeholder", "").split()[3:])


def is_live(pod):
    return pod["status"]["phase"] in ("Pending", "Running")


class Witness:
    """Sees every version of every Pod."""

    def __init__(self, cluster):
        self.places, self.crowded, self._on = defaultdict(set), [], {}
        path = f"/api/v1/namespaces/{cluster.namespace}/pods"
        self.watcher = Watcher(lambda: cluster.kube, path, self._see, labels=GUEST)
        self.watcher.ensure_running()

    def _see(self, event, pod):
        uid = pod["metadata"]["uid"]
        if event == "DELETED" or not is_live(pod):
            self._on.pop(uid, None)
        elif node := pod["spec"].get("nodeName"):
            self.places[uid].add((node, *place_of(pod)))
            if uid not in self._on and place_of(pod)[1] in self._on.values():
                self.crowded.append(pod["metadata"]["name"])
            self._on[uid] = place_of(pod)[1]


def live_pods(cluster):
    return [pod for pod in cluster.kube.list("v1", "Pod", cluster.namespace, labels=GUEST) if is_live(pod)]


def kill_daemon(cluster, guests, chance):
    cluster.daemon.kill()
    cluster.daemon.wait()


def kill_slurmctld(cluster, guests, chance):
    cluster.sh("pkill -KILL slurmctld", check=False)
    # kubelet would wait longer each time before it starts the container again.
    cluster.kubectl("delete", "pod", cluster.controller_pod, "--grace-period=1", "--wait=false", check=False)


def kill_a_pod(cluster, guests, chance):
    if found := live_pods(cluster):
        # Mostly one that is bound, so that the queue keeps moving.
        [victim] = chance.choices(found, [10 if pod["spec"].get("nodeName") else 1 for pod in found])
        name = victim["metadata"]["name"]
        how = chance.choice(["--grace-period=5", "--force", "0", "1"])
        if how.isdecimal():
            guests.end(name, int(how))
        else:
            cluster.kubectl("delete", "pod", name, how, "--wait=false", check=False)


def end_a_job(cluster, guests, chance):
    if jobs := cluster.sh("timeout 3 squeue -a -h -o %i", check=False).split():
        cluster.sh(
            f"timeout 3 {chance.choice(['scancel', 'scontrol requeue'])} {chance.choice(jobs)}", check=False
        )


def disorder(cluster):
    """What keeps the Pods and the queue from agreeing, if anything."""
    listed = cluster.sh(
        "timeout 5 squeue -a -h -o '%i %T %D %N' && sinfo -h -N -p all -o '- %N %T'", check=False
    )
    rows = [line.split() for line in listed.splitlines()]
    nodes = {row[1]: row[2] for row in rows if row[0] == "-"}
    jobs, pods = {row[0]: row[1:] for row in rows if row[0] != "-"}, live_pods(cluster)
    if not nodes or {*nodes.values()} - {"idle", "allocated", "planned", "idle-"}:
        return f"the nodes are {nodes}"
    members = defaultdict(list)
    for pod in pods:
        if "deletionTimestamp" in pod["metadata"] or not place_of(pod):
            return f"{pod['metadata']['name']} has no job, or is leaving"
        members[place_of(pod)[0]].append(pod)
    if members.keys() != jobs.keys():
        return f"the Pods name the jobs {sorted(members)}, and Slurm has {jobs}"
    machines = {each["metadata"]["name"]: each["spec"]["nodeName"] for each in cluster._pods("slurmd")}
    for id, (state, _, *hosts) in jobs.items():
        given = cluster.sh(f"scontrol show hostnames {hosts[0]}", check=False).split() if hosts else []
        on = [(place_of(pod)[1:2] or ("",))[0] for pod in members[id]]
        is_right = all(
            machines.get(worker) == pod["spec"].get("nodeName")
            for worker, pod in zip(on, members[id], strict=True)
        )
        if state == "PENDING" and not any(on) and is_right:
            continue
        if state != "RUNNING" or not is_right or not {*on} <= {*given} or len({*on}) < len(on):
            return f"job {id} is {state} on {given}, and its Pods are on {on}"
    return ""


def resume_after_a_second_launch(cluster, done):
    """Slurm's own answer to any job whose start a killed slurmctld has forgotten."""
    for name in cluster.sh(
        "timeout 5 sinfo -h -N -p all -o '%N %E' | sed -n 's/ Duplicate jobid$//p'", check=False
    ).split():
        cluster.sh(f"scontrol update NodeName={name} State=RESUME", check=False)
        done["Duplicate jobid"] += 1


def await_order(cluster, mend=lambda: None):
    end = time.monotonic() + 240
    while why := disorder(cluster):
        mend()
        assert time.monotonic() < end, f"{why}\n{cluster.diagnostics()}"
        time.sleep(0.5)


def test_each_pod_has_one_job_and_each_job_its_pods(lab, tmp_path_factory):
    chance, done = random.Random(SEED), Counter()
    with (
        new_cluster(lab, tmp_path_factory, "pod-chaos") as cluster,
        guests_of(cluster, lab.image()) as guests,
    ):
        share_workers(cluster)
        cluster.deploy(
            values=node_set(replicas=3) | {"scheduler": {"config": {"scheduler": {"pollInterval": "2s"}}}}
        )
        witness = Witness(cluster)
        try:
            for number in range(ROUNDS):
                faults = chance.choices(
                    [kill_daemon, kill_slurmctld, kill_a_pod, end_a_job], [4, 1, 5, 2], k=3
                )
                print(time.strftime("%X"), number, *(each.__name__ for each in faults), flush=True)
                for fault in faults:
                    if len(live_pods(cluster)) < MOST_PODS:
                        name = f"n{done.total()}"
                        if chance.random() < 0.3:
                            guests.gang(name, chance.choice([2, 3]), backoffLimit=2)
                        else:
                            guests.pod(name, terminationGracePeriodSeconds=2, is_slow=chance.random() < 0.3)
                    # Within the time that it takes to submit and to bind.
                    time.sleep(chance.uniform(0, 0.8) ** 2)
                    fault(cluster, guests, chance)
                    done[fault.__name__] += 1
                if cluster.daemon.poll() is not None:
                    cluster.start_daemon()
                has_forgotten = kill_slurmctld in faults
                await_order(cluster, *[partial(resume_after_a_second_launch, cluster, done)] * has_forgotten)
                # A slurmctld that is killed forgets its last seconds, and may give a worker away twice.
                assert has_forgotten or not witness.crowded
                witness.crowded.clear()
                assert all(len(each) == 1 for each in witness.places.values()), witness.places

            guests.clear()
            await_order(cluster)
        finally:
            witness.watcher.stop()
        print(f"{dict(done)}; {len(witness.places)} Pods were bound")
        assert not guests.placeholders()
        assert len(witness.places) >= ROUNDS / 3
        assert "Traceback" not in cluster.log.read_text()
