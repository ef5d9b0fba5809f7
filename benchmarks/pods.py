"""From creating a Pod to its binding, beside sbatch starting a job; and what 500 queued Pods cost.

Run it as `slurmcd lab run -- python -m benchmarks.pods [ROUNDS]`.
"""

import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from conformance.driver import Cluster
from conformance.lab.running import Lab
from conformance.subjects.sharing import GUEST, Guests, guests_of, share_workers
from reconciler.components.scheduler.pods import JOB_ID
from reconciler.kube.pods import annotation

ROUNDS = 30
QUEUED = 500
WINDOW_SECONDS = 60
_ABOUT_PODS = re.compile(
    r'(?m)^apiserver_request_total\{.*resource="(?:pods|events|jobs)".*verb="(\w+)".*\} (\S+)$'
)


def rest(cluster: Cluster) -> None:
    """Slurm schedules batch jobs at most every 3 s, in a loop of 1 s, whose phase must favour neither."""
    cluster.eventually(lambda: not cluster.sh("squeue -h"), "an empty queue")
    time.sleep(4 + random.random())


def by_sbatch(cluster: Cluster) -> float:
    """Until its script runs. The lab's pods share this machine's clock."""
    rest(cluster)
    worker, began = f"{cluster.name}-cpu-0", time.time()
    job = cluster.submit(f"--nodelist={worker}", "date +%s.%N >/tmp/began.$SLURM_JOB_ID")
    time.sleep(2)
    return (
        float(cluster.eventually(lambda: cluster.sh(f"cat /tmp/began.{job}", worker, check=False), "it"))
        - began
    )


def by_pod(cluster: Cluster, guests: Guests, name: str) -> float:
    rest(cluster)
    began = time.time()
    guests.pod(name)
    while not guests.node_of(name):
        time.sleep(0.02)
    took = time.time() - began
    guests.delete(name)
    return took


def requests_so_far(cluster: Cluster) -> Counter[str]:
    """By Kubernetes' and Slurm's own counts, so kubelet's and the passes' are among them."""
    counts = Counter[str]()
    for verb, count in _ABOUT_PODS.findall(cluster.kubectl("get", "--raw", "/metrics")):
        counts["Kubernetes"] += 0 if verb == "WATCH" else int(float(count))
    by_type = cluster.sh("sdiag").partition("by message type")[2].partition("by user")[0]
    counts["Slurm"] = sum(map(int, re.findall(r"count:(\d+)", by_type)))
    return counts


def cost_of_waiting(cluster: Cluster, guests: Guests, count: int) -> None:
    began = time.time()
    for number in range(count):
        guests.pod(f"queued-{number}")

    def all_have_jobs() -> bool:
        time.sleep(1)
        found = cluster.kube.list("v1", "Pod", cluster.namespace, labels=GUEST, metadata_only=True)
        return all(annotation(pod, JOB_ID) for pod in found)

    cluster.eventually(all_have_jobs, "every Pod to have a job", 600)
    took = time.time() - began
    time.sleep(15)
    before = requests_so_far(cluster)
    time.sleep(WINDOW_SECONDS)
    cost = requests_so_far(cluster) - before
    print(
        f"With {count} queued, which took {took:.0f} s: requests in {WINDOW_SECONDS} s: {dict(cost)}",
        flush=True,
    )


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else ROUNDS
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), "pods") as cluster:
        share_workers(cluster)
        cluster.deploy()
        with guests_of(cluster, Lab.current().image()) as guests:
            pairs = [(by_pod(cluster, guests, f"timed-{n}"), by_sbatch(cluster)) for n in range(rounds)]
            for what, times in zip(
                ("Pod to binding", "sbatch to start"), zip(*pairs, strict=True), strict=True
            ):
                print(
                    f"{what}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s", flush=True
                )
            rest(cluster)
            cluster.start_job("--nodes=2")
            for count in (1, QUEUED):
                cost_of_waiting(cluster, guests, count)


if __name__ == "__main__":
    main()
