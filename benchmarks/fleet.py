"""A fleet of 200 clusters on a real API server that runs no pods, so no figure includes Slurm."""

import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

from benchmarks.check import write_fleet
from conformance.driver import SLURMCD, Cluster, run
from conformance.lab.apiserver import ApiServer
from conformance.lab.tools import fetch_tools
from reconciler.kube.client import Clients, Kube
from reconciler.kube.ref import Ref
from tests.support.servers import free_port

CLUSTERS = 200
PUSHES = 20
IDLE_PASSES = 1000
PROGRAM = (sys.executable, "-m", "benchmarks.without_pods")


@contextmanager
def fleet_of(count: int) -> Iterator[Cluster]:
    """A repository whose last cluster is the one that changes, and an empty API server."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "api").mkdir()
        server = ApiServer(fetch_tools(), folder / "api")
        server.start()
        os.environ["KUBECONFIG"] = str(server.kubeconfig)
        cluster = Cluster(folder, f"c{count - 1}", ["--no-preflight"])
        cluster.program = PROGRAM
        try:
            write_fleet(cluster.work, count - 1)
            cluster.push()
            yield cluster
        finally:
            cluster.stop_daemon()
            server.stop()


def kubectl_apply(count: int) -> float:
    with fleet_of(count) as cluster:
        manifests = cluster.work / "all.yaml"
        manifests.write_text(run(*SLURMCD, "render", cluster.work))
        start = time.monotonic()
        run("kubectl", "apply", "--server-side", "--filename", manifests)
        return time.monotonic() - start


def first_apply(cluster: Cluster) -> float:
    start = time.monotonic()
    cluster.start_daemon("--once")
    assert cluster.daemon and cluster.daemon.wait() == 0
    return time.monotonic() - start


def versions(kube: Kube) -> dict[Ref, str]:
    kinds = [("v1", kind) for kind in ("ConfigMap", "Secret", "Service", "Event")] + [
        ("apps/v1", "StatefulSet")
    ]
    found = (each for kind in kinds for each in kube.list(*kind))
    return {Ref.of(each): each["metadata"]["resourceVersion"] for each in found}


def written_namespaces(before: dict[Ref, str], after: dict[Ref, str]) -> list[str]:
    return sorted({ref.namespace for ref, _ in before.items() ^ after.items()})


def passes(port: int) -> float:
    try:
        with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
            metrics = response.read().decode()
    except URLError:
        return 0
    return sum(map(float, re.findall(r"^slurmcd_passes_total\S* (\S+)$", metrics, re.MULTILINE)))


def await_passes(port: int, count: float) -> None:
    while passes(port) < count:
        time.sleep(1)


def push_to_applied(cluster: Cluster, count: int) -> float:
    kube, port = Clients().get(), free_port()
    cluster.start_daemon("--listen", f"127.0.0.1:{port}", "--resync", "3600")
    await_passes(port, count)
    done = 0.0
    while done != (done := passes(port)):
        time.sleep(2)
    ref, before, times = Ref("v1", "ConfigMap", cluster.name, f"{cluster.name}-config"), versions(kube), []
    for value in range(30000, 30000 + PUSHES):
        cluster.write({"extra.conf": f"MaxJobCount={value}\n"})
        cluster.git("commit", "--all", "--message", str(value))
        start = time.monotonic()
        cluster.git("push")
        while f"MaxJobCount={value}" not in str(kube.get(ref)):
            time.sleep(0.005)
        times.append(time.monotonic() - start)
        time.sleep(0.4)
    print(f"With {count}: namespaces written to: {written_namespaces(before, versions(kube))}")
    cluster.stop_daemon()
    return statistics.median(times)


def mebibytes(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def idle(cluster: Cluster) -> None:
    kube, port = Clients().get(), free_port()
    before = versions(kube)
    cluster.start_daemon("--listen", f"127.0.0.1:{port}", "--resync", "5")
    assert cluster.daemon
    await_passes(port, 2 * CLUSTERS)
    at_first = mebibytes(cluster.daemon)
    await_passes(port, 2 * CLUSTERS + IDLE_PASSES)
    print(
        f"Idle: {at_first:.0f} MiB, and {mebibytes(cluster.daemon):.0f} MiB {IDLE_PASSES} passes later; "
        f"namespaces written to: {written_namespaces(before, versions(kube))}"
    )


def main() -> None:
    os.environ["PATH"] = f"{fetch_tools().bin}{os.pathsep}{os.environ['PATH']}"
    baseline = kubectl_apply(CLUSTERS)
    with fleet_of(1) as cluster:
        first_apply(cluster)
        alone = push_to_applied(cluster, 1)
    with fleet_of(CLUSTERS) as cluster:
        ours = first_apply(cluster)
        print(f"First apply: {ours:.1f} s against kubectl's {baseline:.1f} s, {ours / baseline:.2f} times")
        among = push_to_applied(cluster, CLUSTERS)
        print(f"Push to applied: {among:.3f} s against {alone:.3f} s alone, {among / alone:.2f} times")
        idle(cluster)


if __name__ == "__main__":
    main()
