"""Having a scratch slurmctld run its scheduler, which it would first do only 2 to 3 s after it starts.

The one thing that brings a round forward is a worker saying that a job's epilog has ended. So a slurmd with
a node and a partition of its own is given an allocation, which is cancelled at once. If that fails, as it
does when the queue is full, the wait is merely longer.
"""

import re
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress

from reconciler.checks.numbers import integer
from reconciler.cluster.controller import Controller
from reconciler.findings import Trouble
from reconciler.judge.sandbox import Container, WontStart, running
from reconciler.preflight import overrides
from reconciler.preflight.auth import use_throwaway_auth
from reconciler.preflight.scratch import Scratch
from reconciler.slurm import hostlist
from reconciler.slurm.files import SlurmFile

SECONDS = 60
NODE = "slurmcd-nudge"
_PARTITION = {"PartitionName": NODE, "Nodes": NODE, "Default": "NO", "State": "UP", "MaxTime": "1"}
_HAS_SCHEDULED = re.compile(r"Total cycles: +[1-9]")
# salloc would retry for ever on a full queue. A change to any partition asks for a round in due course.
_NUDGE = f"""sdiag --reset >/dev/null || exit
    timeout -s KILL 0.5 salloc --no-shell --immediate --partition={NODE} --mem=0 --priority=TOP
    scancel --partition={NODE}
    scontrol update PartitionName={NODE} State=UP"""
_WORKER = f"""ClusterName={{cluster}}
SlurmUser={{user}}
NodeName={NODE} NodeAddr={{address}} CPUs=1
Epilog=/bin/true
MpiDefault=none
"""


@contextmanager
def nudging(
    scratch: Scratch, controller: Container, worker: Container | None, key: str, others: Collection[str]
) -> Iterator[None]:
    """Adds the node to the controller's `scratch`, and keeps its slurmd running. `others` are the nodes."""
    port, address = overrides.any_port(), controller.image.loopback
    for line in scratch.reading.directives:
        named = (line.option("Nodes") or "").upper().split(",")
        if "ALL" in named and line.key.lower() in ("partitionname", "nodeset"):
            scratch.edit_line(line, (), ("Nodes", hostlist.compress(sorted(others))))
    scratch.add_line({"NodeName": NODE, "NodeAddr": address, "Port": str(port), "State": "IDLE"}.items())
    scratch.add_line(_PARTITION.items())
    if most := integer(scratch.config.value("MaxNodeCount")):
        scratch.override("MaxNodeCount", str(max(most, len(others) + 1)))
    with ExitStack() as stack:
        if worker:
            cluster = scratch.config.value("ClusterName")
            text = _WORKER.format(cluster=cluster, user=controller.image.uid, address=address)
            own = Scratch({"slurm.conf": SlurmFile(text)})
            overrides.isolate(own, worker.image, int(scratch.items("SlurmctldPort")[0]))
            overrides.as_worker(own, worker.image, (), port)
            auth, start = use_throwaway_auth(own, worker.image, key), f"slurmd -D -N {NODE}"
            with suppress(WontStart):
                stack.enter_context(
                    running(worker.shell, own, auth=auth, start=start, ready="slurmd started")
                )
        yield


def await_round(controller: Controller) -> None:
    """One that begins after this call."""
    controller.ask(_NUDGE, SECONDS)
    start = time.monotonic()
    while not _HAS_SCHEDULED.search(controller.ask("sdiag", SECONDS).partition("Backfilling")[0]):
        if (waited := time.monotonic() - start) > SECONDS:
            raise Trouble(f"The replay's controller has scheduled nothing in {SECONDS} s.")
        time.sleep(min(0.01 + waited / 5, 0.1))
