from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control
from reconciler.state.status import State


@check(
    "reconfigure-jobs-survive",
    "Running and queued jobs MUST come through a commit that reconfigures Slurm.",
    on=TWO_WORKERS,
)
def jobs_survive(cluster: Reconciled) -> None:
    running, queued = start_witness(cluster), cluster.submit("--hold")

    cluster.deploy({"extra.conf": "MaxArraySize=2002\n"})

    assert cluster.config()["MaxArraySize"] == "2002"
    assert cluster.jobs()[queued] == "PENDING"
    assert has_survived(cluster, running)


@check(
    "reconfigure-queue-loss-is-held",
    "A MaxJobCount below the length of the queue MUST be Held, with every job kept.",
    on=TWO_WORKERS,
)
def queue_loss_is_held(cluster: Reconciled) -> None:
    queued = {cluster.submit("--hold") for _ in range(6)}

    status = cluster.settled(cluster.push({"extra.conf": "MaxJobCount=3\n"}))

    assert status.state is State.HELD
    assert "queue-exceeds-limit" in [each.id for each in status.findings]
    assert queued <= cluster.jobs().keys()


@control(
    "reconfigure-plain-forgets-queued-jobs",
    "Plain Slurm MUST lose queued jobs when it is reconfigured with a MaxJobCount below their number.",
)
def plain_forgets_queued_jobs(plain: Plain) -> None:
    plain.start()
    queued = {plain.submit("--hold") for _ in range(6)}

    plain.reconfigure("MaxJobCount=3")

    assert plain.jobs().keys() < queued
