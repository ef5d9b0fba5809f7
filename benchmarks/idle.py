"""The daemon's memory with 1,000 clusters of one base, all after the first, on a bare API server."""

import os
import time

from benchmarks.fleet import await_passes, fleet_of, mebibytes, passes, versions
from benchmarks.plan import write_fleet
from conformance.lab.tools import fetch_tools
from reconciler.findings import first_few
from tests.support.servers import free_port

CLUSTERS = 1000


def main() -> None:
    os.environ["PATH"] = f"{fetch_tools().bin}{os.pathsep}{os.environ['PATH']}"
    with fleet_of(1) as cluster:
        write_fleet(cluster.work, CLUSTERS, soak="1s")
        port = free_port()
        for what, files in (
            ("the first apply", {}),
            ("a change of the base", {"../../bases/cpu/extra.conf": "KillWait=45"}),
        ):
            revision = cluster.push(files)
            if cluster.daemon is None:
                cluster.start_daemon("--listen", f"127.0.0.1:{port}", "--no-probe")
            while cluster.slurmcd("status", "--wait", revision, "--timeout", "0").returncode:
                time.sleep(20)
            # A cluster is not idle until it has had a pass after the one that made it Live.
            await_passes(port, passes(port) + CLUSTERS)
            before = versions(cluster.kube)
            await_passes(port, passes(port) + CLUSTERS)
            written = sorted({ref for ref, _ in before.items() ^ versions(cluster.kube).items()})
            assert cluster.daemon
            print(
                f"Idle with {CLUSTERS} clusters, after {what}: {mebibytes(cluster.daemon):.0f} MiB; "
                f"{len(written)} objects were written to: {first_few(written, 5)}",
                flush=True,
            )


if __name__ == "__main__":
    main()
