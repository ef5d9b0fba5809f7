from conformance.checks.autoscale.sleepy import SLEEPY, await_sleep, awake
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

_TERM = {"matchExpressions": [{"key": "example.com/nowhere", "operator": "Exists"}]}
_NOWHERE = {
    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [_TERM]}}
}


def _given_up(cluster: Reconciled) -> str:
    status = cluster.status()
    findings = status.findings if status else ()
    return next((each.message for each in findings if each.id == "worker-given-up"), "")


def _place(cluster: Reconciled, affinity: object, timeout: str | None) -> None:
    cluster.edit("cluster.yaml", {"autoscale": {"cpu": {"startTimeout": timeout}}})
    cluster.deploy(values={"compute": {"nodes": {"cpu": {"affinity": affinity}}}})


@check(
    "autoscale-pod-that-cannot-start-is-given-up",
    "A pod that can't start MUST be removed and named with its cause, with its job still queued.",
    on=SLEEPY,
)
def pod_that_cannot_start_is_given_up(cluster: Reconciled) -> None:
    await_sleep(cluster)
    _place(cluster, _NOWHERE, "5s")
    try:
        job = cluster.submit(f"--no-requeue --nodelist={cluster.name}-cpu-0", "true")

        said = cluster.eventually(lambda: _given_up(cluster), "the worker to be given up")

        assert f"{cluster.name}-cpu-0" in said
        assert "affinity" in said
        cluster.eventually(lambda: not awake(cluster), "its pod to go")
        cluster.eventually(lambda: cluster.jobs()[job] == "PENDING", "the job to be queued again")
    finally:
        _place(cluster, None, None)
    # Slurm has a requeued job wait for two minutes.
    cluster.sh(f"scontrol update JobId={job} StartTime=now")
    assert cluster.await_end(job) == "COMPLETED"


@control("autoscale-pod-that-starts-is-kept", "A pod that starts MUST NOT be given up.", on=SLEEPY)
def pod_that_starts_is_kept(cluster: Reconciled) -> None:
    cluster.start_job()

    assert awake(cluster)
    assert not _given_up(cluster)
