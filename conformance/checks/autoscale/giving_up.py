from conformance.checks.autoscale.sleepy import SLEEPY, await_sleep, awake
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.state.status import State

_NEEDED = [{"name": "needed", "configMap": {"name": "needed"}}]
_MOUNTS = [{"name": "needed", "mountPath": "/needed"}]


def _given_up(cluster: Reconciled) -> str:
    status = cluster.status()
    findings = status.findings if status else ()
    return next((each.message for each in findings if each.id == "worker-given-up"), "")


def _give_up_after(cluster: Reconciled, timeout: str | None) -> None:
    cluster.edit("cluster.yaml", {"autoscale": {"cpu": {"startTimeout": timeout}}})


def _mount(cluster: Reconciled, volumes: object, mounts: object) -> None:
    cluster.deploy(values={"compute": {"nodes": {"cpu": {"volumes": volumes, "volumeMounts": mounts}}}})


@check(
    "autoscale-pod-that-cannot-start-is-given-up",
    "A pod that can't start MUST be removed and named with its cause, with its job still queued.",
    on=SLEEPY,
)
def pod_that_cannot_start_is_given_up(cluster: Reconciled) -> None:
    cluster.kubectl("create", "configmap", "needed")
    _mount(cluster, _NEEDED, _MOUNTS)
    _give_up_after(cluster, "10s")
    cluster.deploy()
    await_sleep(cluster)
    cluster.kubectl("delete", "configmap", "needed")
    try:
        job = cluster.submit(f"--no-requeue --nodelist={cluster.name}-cpu-0", "true")

        said = cluster.eventually(lambda: _given_up(cluster), "the worker to be given up")

        assert f"{cluster.name}-cpu-0" in said
        assert "needed" in said
        cluster.eventually(lambda: not awake(cluster), "its pod to go")
        cluster.eventually(lambda: cluster.jobs()[job] == "PENDING", "the job to be queued again")
    finally:
        _give_up_after(cluster, None)
        _mount(cluster, None, None)
    # Slurm has a requeued job wait for two minutes.
    cluster.sh(f"scontrol update JobId={job} StartTime=now")
    assert cluster.await_end(job) == "COMPLETED"


@check(
    "autoscale-bad-commit-is-found-while-all-sleep",
    "A commit whose pods can't start, or whose health check always fails, MUST be rolled back though no "
    "worker is awake.",
    on=SLEEPY,
)
def bad_commit_is_found_while_all_sleep(cluster: Reconciled) -> None:
    def must_be_rolled_back(revision: str, id: str) -> None:
        status = cluster.settled(revision)
        assert (status.state, status.findings[0].id) == (State.ROLLED_BACK, id), status

    await_sleep(cluster)
    failing = {"s6": {"prep": {"type": "oneshot", "script": "exit 1"}}}
    must_be_rolled_back(cluster.push(values={"compute": failing}), "worker-down")
    await_sleep(cluster)
    files = {"files/health.d/bad": "#!/bin/sh\nexit 2\n"}
    must_be_rolled_back(cluster.push(files, {"compute": {"s6": None}}), "health-check-fails")

    assert cluster.await_end(cluster.submit("--nodes=2", "true")) == "COMPLETED"


@control("autoscale-pod-that-starts-is-kept", "A pod that starts MUST NOT be given up.", on=SLEEPY)
def pod_that_starts_is_kept(cluster: Reconciled) -> None:
    cluster.start_job()

    assert awake(cluster)
    assert not _given_up(cluster)
