"""A fleet of 200 clusters on a real API server that runs no pods, so no figure includes Slurm."""

import os
import re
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
from benchmarks.pairs import report
from conformance.driver import SLURMCD, Cluster, run
from conformance.lab.apiserver import ApiServer
from conformance.lab.tools import fetch_tools
from reconciler.kube.client import Kube
from reconciler.kube.ref import Ref
from tests.support.servers import free_port

CLUSTERS = 200
FIRST_APPLIES = 5
PUSHES = 30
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


def kubectl_apply() -> float:
    with fleet_of(CLUSTERS) as cluster:
        manifests = cluster.work / "all.yaml"
        manifests.write_text(run(*SLURMCD, "render", cluster.work))
        start = time.monotonic()
        run("kubectl", "apply", "--server-side", "--filename", manifests)
        return time.monotonic() - start


def first_apply() -> float:
    with fleet_of(CLUSTERS) as cluster:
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


def follow(cluster: Cluster, count: int) -> None:
    """Returns with the daemon running and at rest."""
    port = free_port()
    cluster.start_daemon("--listen", f"127.0.0.1:{port}", "--resync", "3600")
    await_passes(port, count)
    done = 0.0
    while done != (done := passes(port)):
        time.sleep(2)


def push_to_applied(cluster: Cluster, value: int) -> float:
    ref = Ref("v1", "ConfigMap", cluster.name, f"{cluster.name}-config")
    cluster.write({"extra.conf": f"MaxJobCount={value}\n"})
    cluster.git("commit", "--all", "--message", str(value))
    time.sleep(0.6)
    start = time.monotonic()
    cluster.git("push")
    while f"MaxJobCount={value}" not in str(cluster.kube.get(ref)):
        time.sleep(0.005)
    return time.monotonic() - start


def mebibytes(process: subprocess.Popen[bytes]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmRSS:")[1].split()[0]) / 1024


def idle(cluster: Cluster) -> None:
    kube, port = cluster.kube, free_port()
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
    report("First apply against kubectl", [(first_apply(), kubectl_apply()) for _ in range(FIRST_APPLIES)])
    with fleet_of(1) as alone:
        follow(alone, 1)
        with fleet_of(CLUSTERS) as among:
            follow(among, CLUSTERS)
            before = versions(among.kube)
            values = range(30000, 30000 + PUSHES)
            pairs = [(push_to_applied(among, value), push_to_applied(alone, value)) for value in values]
            report(f"Push to applied, one of {CLUSTERS} against one alone", pairs)
            print(f"Namespaces written to: {written_namespaces(before, versions(among.kube))}")
            among.stop_daemon()
            idle(among)


if __name__ == "__main__":
    main()
