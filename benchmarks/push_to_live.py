"""From `git push` to the value in `scontrol show config`, beside two ways of doing it without slurmcd.

Run it as `slurmcd lab run -- python -m benchmarks.push_to_live`.
"""

import json
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from conformance.driver import Cluster
from conformance.lab.images import LAB_IMAGE
from reconciler.kube.ref import Ref

# Single times scatter by more than slurmcd and the script differ.
PUSHES = 100
SIDECAR_PODS = 5
_CONF = """ClusterName=plain
SlurmctldHost=localhost
AuthType=auth/slurm
CredType=cred/slurm
StateSaveLocation=/tmp
MaxNodeCount=10
MinJobAge={}
"""
_TAKEN_IN = "until grep -q MinJobAge={} /etc/slurm/slurm.conf; do sleep {}; done"
_SHOWN = "until scontrol show config | grep -q '^MinJobAge *= {} sec$'; do sleep 0.02; done"


def plain_controller(cluster: Cluster, name: str) -> None:
    """slurmctld on a mounted ConfigMap, as an operator runs it."""
    metadata = {"name": name, "namespace": cluster.namespace}
    data = {"slurm.conf": _CONF.format(10000), "slurm.key": "a key for this benchmark alone, " * 32}
    cluster.kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    container = {"name": "slurmctld", "image": LAB_IMAGE, "command": ["slurmctld", "-D"]}
    spec = {
        "containers": [{**container, "volumeMounts": [{"name": "etc", "mountPath": "/etc/slurm"}]}],
        "volumes": [{"name": "etc", "configMap": {"name": name, "defaultMode": 0o600}}],
    }
    cluster.kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    cluster.eventually(lambda: "UP" in cluster.sh("scontrol ping", pod=name, check=False), name)


def seconds(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def reconfigure_on_arrival(value: int, poll: float) -> str:
    return f"{_TAKEN_IN.format(value, poll)}; scontrol reconfigure; {_SHOWN.format(value)}"


def by_sidecar(cluster: Cluster, name: str) -> float:
    # kubelet syncs a pod about once a minute, and a change may come at any moment in between.
    time.sleep(random.Random(name).uniform(0, 60))

    def work() -> None:
        ref = Ref("v1", "ConfigMap", cluster.namespace, name)
        cluster.kube.patch(ref, {"data": {"slurm.conf": _CONF.format(20000)}})
        cluster.sh(reconfigure_on_arrival(20000, 5), pod=name)

    return seconds(work)


def by_script(cluster: Cluster, name: str, value: int) -> float:
    def work() -> None:
        cluster.kubectl(
            "patch", "configmap", name, "-p", json.dumps({"data": {"slurm.conf": _CONF.format(value)}})
        )
        cluster.kubectl("annotate", "--overwrite", "pod", name, f"nudge={value}")
        cluster.kubectl("exec", name, "--", "sh", "-c", reconfigure_on_arrival(value, 0.02))

    return seconds(work)


def by_push(cluster: Cluster, value: int) -> tuple[float, float]:
    """Until the value shows, and until the commit is Live, with the workers seen to have reloaded."""
    cluster.write({"extra.conf": f"MinJobAge={value}\n"})
    cluster.git("commit", "--all", "--message", str(value))
    revision = cluster.git("rev-parse", "HEAD")
    start = time.monotonic()
    cluster.git("push")
    cluster.sh(f"{_TAKEN_IN.format(value, 0.02)}; {_SHOWN.format(value)}")
    shown = time.monotonic() - start
    cluster.settled(revision)
    return shown, time.monotonic() - start


def row(what: str, times: list[float]) -> tuple[float, float]:
    median, p95 = statistics.median(times), statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"{what}: median {median:.2f} s, p95 {p95:.2f} s ({len(times)} runs)")
    return median, p95


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), "benchmark") as cluster:
        cluster.deploy()
        cluster.start_job()
        names = [f"plain-{number}" for number in range(SIDECAR_PODS)]
        for name in ("scripted", *names):
            plain_controller(cluster, name)
        pushes, scripts = [], []
        with ThreadPoolExecutor(SIDECAR_PODS) as pool:
            sidecars = pool.map(lambda name: by_sidecar(cluster, name), names)
            for value in range(20001, 20001 + PUSHES):
                time.sleep(1)
                pushes.append(by_push(cluster, value))
                time.sleep(1)
                scripts.append(by_script(cluster, "scripted", value))
        status = cluster.status()
    ours = row("slurmcd, push to live value", [shown for shown, _ in pushes])
    row("slurmcd, push to Live", [live for _, live in pushes])
    script, sidecar = row("Bare script", scripts), row("kubelet and a 5 s sidecar", list(sidecars))
    for index, figure in enumerate(("median", "p95")):
        print(
            f"{figure}: {sidecar[index] / ours[index]:.0f} times faster than the sidecar, "
            f"{ours[index] / script[index]:.2f} times the script's time"
        )
    print("Steps of the last pass:", status and status.steps)


if __name__ == "__main__":
    main()
