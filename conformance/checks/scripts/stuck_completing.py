from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, worker
from conformance.suite.check import check, control
from conformance.suite.needs import Need

_HANGS = """#!/bin/sh
[ "$SLURM_JOB_ID" != "$(cat /tmp/stuck)" ] || while [ -s /tmp/stuck ]; do sleep 0.2; done
"""


def _stuck_job(cluster: Reconciled, *, dry_run: bool) -> str:
    settings = {"intervalSeconds": 1, "timeoutSeconds": 1, "dryRun": dry_run, "verbose": True}
    cluster.deploy({"files/epilog.d/90-hang.sh": _HANGS}, {"cleanupCompleting": settings})
    job = cluster.start_job()
    cluster.sh(f"echo {job} >/tmp/stuck", worker(cluster))
    return job


def _await_log(cluster: Reconciled, text: str) -> None:
    pod = f"{cluster.name}-controller-0"
    cluster.eventually(lambda: text in cluster.kubectl("logs", "--tail=200", pod), f"{text!r} to be logged")


def _recover(cluster: Reconciled) -> None:
    cluster.sh(": >/tmp/stuck", worker(cluster))
    cluster.deploy({"files/epilog.d/90-hang.sh": None}, {"cleanupCompleting": None})
    cluster.sh(f"scontrol update NodeName={worker(cluster)} State=RESUME", check=False)


@check(
    "scripts-stuck-node-goes-down",
    "A node on which a job stays COMPLETING MUST be marked down, but not while it runs another job.",
    on=WHOLE,
    needs=[Need.ENTRYPOINTS],
)
def stuck_node_goes_down(cluster: Reconciled) -> None:
    try:
        stuck = _stuck_job(cluster, dry_run=False)
        other = cluster.start_job()
        cluster.sh(f"scancel {stuck}")
        _await_log(cluster, "is left alone")
        assert (cluster.jobs()[stuck], cluster.jobs()[other]) == ("COMPLETING", "RUNNING")

        cluster.sh(f"scancel {other}")

        cluster.eventually(lambda: cluster.jobs()[stuck] == "CANCELLED", "the stuck job to end")
        # Under ReturnToService=2, the node and its reason stay so only until its slurmd next answers.
        # The reason may name the other job, which is COMPLETING by then too.
        _await_log(cluster, "was stuck in COMPLETING")
        _await_log(cluster, f"node {worker(cluster)} state set to DOWN")
    finally:
        _recover(cluster)


@control(
    "scripts-dry-run-leaves-it-stuck",
    "With dryRun, the job MUST stay COMPLETING.",
    on=WHOLE,
    needs=[Need.ENTRYPOINTS],
)
def dry_run_leaves_it_stuck(cluster: Reconciled) -> None:
    try:
        stuck = _stuck_job(cluster, dry_run=True)
        cluster.sh(f"scancel {stuck}")

        _await_log(cluster, f"would be marked down, for job {stuck}")

        assert cluster.jobs()[stuck] == "COMPLETING"
    finally:
        _recover(cluster)
