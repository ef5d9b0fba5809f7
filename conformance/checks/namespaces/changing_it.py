from conformance.checks.namespaces.worker import ON_CGROUP_V2, namespace_config
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import worker
from conformance.suite.check import check, control
from reconciler.state.status import State

_AWAIT_GO = "until [ -e /run/go-$SLURM_JOB_ID ]; do sleep 1; done"


def _start_job_with_a_late_step(cluster: Reconciled) -> str:
    cluster.deploy(values=namespace_config())
    return cluster.start_job("--no-requeue", f"{_AWAIT_GO}; srun test -e /tmp/mine", setup="touch /tmp/mine")


def _approve_and_finish(cluster: Reconciled, revision: str, job: str) -> str:
    """Returns a job that was queued while the worker drained."""
    assert cluster.slurmcd("approve", cluster.name, "--revision", revision).returncode == 0
    cluster.eventually(
        lambda: "DRAIN" in cluster.nodes()[worker(cluster)]["State"], "the worker to drain", 400
    )
    queued = cluster.submit("--no-requeue", "true")
    cluster.sh(f"touch /run/go-{job}", worker(cluster))
    return queued


@check(
    "namespaces-change-costs-no-job",
    "A namespaceConfig that no job could start under MUST be Held for a running job, wait for it once "
    "approved, and be RolledBack with the queued job then run.",
    on=ON_CGROUP_V2,
    since="25.11",
    disruptive=True,
)
def change_costs_no_job(cluster: Reconciled) -> None:
    job = _start_job_with_a_late_step(cluster)

    revision = cluster.push(
        values=namespace_config(defaults={"basePath": "/opt/other", "dirs": ["/nowhere"]})
    )

    assert "namespaces-under-jobs" in [each.id for each in cluster.settled(revision).findings]
    queued = _approve_and_finish(cluster, revision, job)
    assert cluster.await_end(job) == "COMPLETED"
    status = cluster.reaches(State.ROLLED_BACK, revision)
    assert any("there is no folder /nowhere" in each.message for each in status.findings), status.findings
    assert cluster.await_end(queued) == "COMPLETED"


@control(
    "namespaces-reload-breaks-the-job",
    "The same job MUST fail if its slurmd takes up another basePath while it runs.",
    on=ON_CGROUP_V2,
    since="25.11",
    disruptive=True,
)
def reload_breaks_the_job(cluster: Reconciled) -> None:
    job = _start_job_with_a_late_step(cluster)

    def reconfigure(edit: str) -> None:
        before = cluster.nodes()[worker(cluster)]["SlurmdStartTime"]
        cluster.sh(f"sed -i '{edit}' /etc/slurm/..data/namespace.yaml && scontrol reconfigure")
        cluster.eventually(
            lambda: cluster.nodes()[worker(cluster)]["SlurmdStartTime"] not in (before, "None"), "a reload"
        )

    cluster.stop_daemon()
    try:
        reconfigure("s,/opt/sunk,/opt/other,")
        cluster.sh(f"touch /run/go-{job}", worker(cluster))
        assert cluster.await_end(job) == "FAILED"
    finally:
        reconfigure("s,/opt/other,/opt/sunk,")
        cluster.start_daemon()
