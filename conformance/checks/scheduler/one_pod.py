from conformance.checks.scheduler.scenarios import ACCOUNTED, fill, guests_in, node_under
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.sharing import Guests
from conformance.subjects.whole import await_record, recorded
from conformance.suite.check import check, control, must_fail


def _must_wait(cluster: Reconciled, guests: Guests, name: str) -> None:
    cluster.eventually(lambda: guests.node_of(name) or guests.placeholders(), "a Node or a job")
    # Longer than Slurm takes to start a job for which it has room.
    cluster.sh("sleep 4")
    assert not guests.node_of(name), "The Pod has a Node, though Slurm's workers are full."


@check(
    "scheduler-pod-waits-and-runs-where-slurm-says",
    "A Pod MUST wait behind Slurm's jobs and say so, then run on the Node of the worker that Slurm gives "
    "it, and have its use in sacct.",
    on=ACCOUNTED,
)
def pod_waits_and_runs_where_slurm_says(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        batch = fill(cluster)
        guests.pod("first")
        _must_wait(cluster, guests, "first")
        assert f"job {guests.job_of('first')} waits" in guests.await_event("first", "SlurmJobQueued")

        for name, worker in zip(("first", "second"), reversed(batch), strict=False):
            guests.pod(name)
            cluster.sh(f"scancel {batch[worker]}")
            guests.await_running(name)
            assert guests.node_of(name) == node_under(cluster, worker)

        job = guests.job_of("first")
        guests.end("first")
        assert await_record(cluster, job) == "COMPLETED"
        user, account, name, tres = recorded(cluster, job, "user,account,jobname,alloctres").split("|")
        assert (user, account, name) == ("serving", "inference", f"k8s/{cluster.namespace}/first")
        assert {"cpu=1", "mem=32M"} <= {*tres.split(",")}


@control(
    "scheduler-other-pods-do-not-wait",
    "A Pod of Kubernetes' own scheduler MUST NOT wait for Slurm.",
    on=ACCOUNTED,
)
def other_pods_do_not_wait(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        fill(cluster)
        with must_fail("The Pod has a Node"):
            _must_wait(cluster, guests, guests.pod("plain", schedulerName="default-scheduler"))


def _must_go_before_its_preemptor(cluster: Reconciled, guests: Guests, name: str) -> None:
    cluster.start_job("--partition=urgent --nodes=3")
    # kubelet deletes a Pod a moment after it has reported it stopped, and the job need not wait for that.
    has_stopped = (pod := guests.get(name)) is None or pod["status"]["phase"] in ("Succeeded", "Failed")
    assert has_stopped, "The urgent job runs beside the Pod that it has preempted."


@check(
    "scheduler-preempted-pod-goes-first",
    "A job of higher priority MUST preempt a Pod, and start only once that has stopped.",
    on=ACCOUNTED,
)
def preempted_pod_goes_first(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        guests.await_running(guests.pod("slow", is_slow=True, terminationGracePeriodSeconds=15))
        job = guests.job_of("slow")

        _must_go_before_its_preemptor(cluster, guests, "slow")

        assert await_record(cluster, job) == "PREEMPTED"
        assert "has been preempted" in cluster.kubectl(
            "get", "events", "--field-selector=reason=SlurmJobEnded"
        )


@control(
    "scheduler-slurm-alone-does-not-wait",
    "Without what holds its worker, the preempting job MUST start while the Pod is still there.",
    on=ACCOUNTED,
)
def slurm_alone_does_not_wait(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        guests.await_running(guests.pod("slower", is_slow=True, terminationGracePeriodSeconds=24))
        for worker in cluster.workers():
            cluster.sh("rm -f /run/slurmcd/pinned-*", worker)

        with must_fail("runs beside the Pod"):
            _must_go_before_its_preemptor(cluster, guests, "slower")


@check(
    "scheduler-pod-and-job-end-together",
    "A Pod and its job MUST end together, whether the Pod fails or is deleted or the job is cancelled.",
    on=ACCOUNTED,
)
def pod_and_job_end_together(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        for name in [guests.pod(each) for each in ("failed", "deleted", "cancelled")]:
            guests.await_running(name)
        jobs = {
            name: guests.job_of(guests.pod(name)) for name in ("failed", "deleted", "cancelled", "queued")
        }

        cluster.sh(f"scancel {jobs['queued']} {jobs['cancelled']}")
        guests.end("failed", 3)
        guests.delete("deleted")

        guests.await_gone("queued")
        guests.await_gone("cancelled")
        assert [cluster.await_end(job) for job in jobs.values()] == ["FAILED", *["CANCELLED"] * 3]
        assert guests.get("failed")
        cluster.await_idle()
