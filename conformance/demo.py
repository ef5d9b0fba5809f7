"""`slurmcd demo`: the guided first run."""

import os
import shlex
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conformance.lab.cli import require_extra
from reconciler.findings import Trouble

if TYPE_CHECKING:
    from conformance.driver import Cluster

_QUEUE = "squeue -o '%6i %9j %8T %6M %N'"
_GOOD_EDIT = "MaxJobCount=20000\n"
_COSTLY_EDIT = "PartitionName=all Nodes=ALL Default=YES MaxTime=01:00:00\n"
_BAD_EDIT = "MaxJobCount=30000 Prolog=/bin/true\n"


def demo(
    slurm: Annotated[str, typer.Option(help="The lab's Slurm release: 26.05 or 24.11.")] = "26.05",
) -> None:
    """Start kind, push a cluster, change it under a running job, and see two bad commits stopped."""
    require_extra()
    from conformance.lab.session import run_in_lab

    if "SLURMCD_LAB" not in os.environ:
        raise typer.Exit(run_in_lab([sys.executable, "-P", "-m", "reconciler", "demo"], release=slurm))
    from conformance.driver import Cluster
    from conformance.lab.signals import unwind_on_signal

    unwind_on_signal()
    with (
        tempfile.TemporaryDirectory(prefix="slurmcd-demo-") as folder,
        Cluster(Path(folder), "demo") as cluster,
    ):
        try:
            _show(cluster)
        except (AssertionError, RuntimeError) as cause:
            raise Trouble(f"The demo did not go as it should. {cause}") from None
        if sys.stdin.isatty() and sys.stdout.isatty():
            _hand_over(cluster)


def _show(cluster: "Cluster") -> None:
    _heading("1. Push clusters/demo, with `slurmcd run` following the repository")
    start = time.monotonic()
    cluster.deploy()
    print(f"Live after {time.monotonic() - start:.0f} s.")
    _in_controller(cluster, "sinfo")

    _heading("2. Run jobs")
    _in_controller(cluster, "srun --nodes=2 hostname")
    job = cluster.start_job("--job-name=training")
    _in_controller(cluster, _QUEUE)

    _heading(f"3. Push {_GOOD_EDIT.strip()}")
    before = cluster.incarnations()
    start = time.monotonic()
    cluster.deploy({"extra.conf": _GOOD_EDIT})
    print(f"Live and verified {time.monotonic() - start:.2f} s after the commit.")
    _expect_unharmed(cluster, job)

    _heading(f"4. Push two directives on one line: {_BAD_EDIT.strip()}")
    status = cluster.settled(cluster.push({"extra.conf": _BAD_EDIT}))
    print(f"$ slurmcd status\n{cluster.slurmcd('status', cluster.name).stdout}", end="")
    if status.state != "Rejected":
        raise AssertionError(f"The bad commit is {status.state}.")
    _expect_unharmed(cluster, job)

    _heading(f"5. Queue a job of eight hours, and push a valid line: {_COSTLY_EDIT.strip()}")
    queued = cluster.submit("--job-name=evaluation --nodes=2 --exclusive --time=08:00:00")
    status = cluster.settled(cluster.push({"extra.conf": _GOOD_EDIT + _COSTLY_EDIT}))
    print(f"$ slurmcd status\n{cluster.slurmcd('status', cluster.name).stdout}", end="")
    if status.state != "Held" or f"job {queued} " not in status.message:
        raise AssertionError(f"The commit that would strand job {queued} is {status.state}.")
    _expect_unharmed(cluster, job)
    if cluster.incarnations() != before:
        raise AssertionError("A pod restarted.")
    print(f"\nJob {job} ran through all three commits, and no pod restarted.", flush=True)


def _expect_unharmed(cluster: "Cluster", job: str) -> None:
    _in_controller(cluster, "scontrol show config | grep MaxJobCount")
    _in_controller(cluster, _QUEUE)
    if (cluster.config()["MaxJobCount"], cluster.jobs()[job]) != ("20000", "RUNNING"):
        raise AssertionError("The value is not live, or the job has stopped.")


def _hand_over(cluster: "Cluster") -> None:
    cluster.deploy({"extra.conf": _GOOD_EDIT})
    slurmcd = shlex.quote(str(Path(sys.executable).with_name("slurmcd")))
    _heading("Your turn. The cluster stays up until you press Ctrl-C. In another terminal:")
    print(f"""
    cd {shlex.quote(str(cluster.work))}
    echo KillWait=45 >> clusters/demo/extra.conf
    git commit -am 'Give jobs longer to stop' && git push
    {slurmcd} lab enter -- {slurmcd} status --wait $(git rev-parse HEAD)
    {slurmcd} lab enter -- kubectl -n demo exec demo-controller-0 -- sinfo

What the daemon says follows here.
""")
    with cluster.log.open(encoding="utf-8") as log, suppress(KeyboardInterrupt):
        log.seek(0, os.SEEK_END)
        while True:
            print(log.read(), end="", flush=True)
            time.sleep(0.2)


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)


def _in_controller(cluster: "Cluster", command: str) -> None:
    print(f"$ {command}\n{cluster.sh(command)}", flush=True)
