"""How much longer a job takes to start on an empty cluster than its worker's pod does.

The pod's time runs from the lifting of its gate until its slurmd has started, as slurmd logs it.
Run it as `slurmcd lab run -- python -m benchmarks.waking [ROUNDS]`.
"""

import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from conformance.driver import Cluster
from reconciler.cluster.placeholders import is_placeholder
from reconciler.kube.ref import Ref

ROUNDS = 7
GOAL_SECONDS = 5


def is_asleep(cluster: Cluster, node: str) -> bool:
    pod = cluster.kube.get(Ref("v1", "Pod", cluster.namespace, node))
    return pod is not None and is_placeholder(pod)


def gate_lifted(cluster: Cluster, node: str) -> float:
    while is_asleep(cluster, node):
        time.sleep(0.05)
    return time.time()


def one_wake(cluster: Cluster, node: str) -> tuple[float, float, float]:
    """The seconds before the pod's start, of it, and after it. The lab's pods share this machine's clock."""
    cluster.eventually(
        lambda: "POWERED_DOWN" in cluster.nodes()[node]["State"] and is_asleep(cluster, node), "sleep"
    )
    # Slurm schedules batch jobs at most every 3 s.
    time.sleep(4)
    with ThreadPoolExecutor(1) as pool:
        lifted, submitted = pool.submit(gate_lifted, cluster, node), time.time()
        job = cluster.submit(command="date +%s.%N >/tmp/began; sleep 3600")
    cluster.eventually(lambda: cluster.jobs()[job] == "RUNNING", "the job")
    began = float(cluster.eventually(lambda: cluster.sh("cat /tmp/began", node, check=False), "its script"))
    logged = cluster.sh("grep -m 1 'slurmd started on' /var/log/slurm/slurmd.log", node)
    up = datetime.fromisoformat(logged[1:].partition("]")[0]).replace(tzinfo=UTC).timestamp()
    cluster.sh(f"scancel {job}")
    return lifted.result() - submitted, up - lifted.result(), began - up


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else ROUNDS
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), "waking") as cluster:
        cluster.edit("cluster.yaml", {"autoscale": {"cpu": {"idle": "5s"}}})
        cluster.deploy(
            values={"compute": {"nodes": {"cpu": {"replicas": 1, "resources": {"limits": {"cpu": 1}}}}}}
        )
        extras = []
        for _ in range(rounds):
            before, pod, after = one_wake(cluster, "waking-cpu-0")
            extras.append(before + after)
            print(
                f"before the pod: {before:.1f} s; the pod: {pod:.1f} s; after it: {after:.1f} s", flush=True
            )
    print(
        f"More than its pod needs: median {statistics.median(extras):.1f} s, worst {max(extras):.1f} s; "
        f"the goal is {GOAL_SECONDS} s."
    )


if __name__ == "__main__":
    main()
