from conformance.checks.scheduler.scenarios import SHARED, guests_in
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.sharing import Guests
from conformance.suite.check import check, control


def _part_them_unseen(cluster: Reconciled, guests: Guests) -> dict[str, str]:
    """While no daemon runs, one Pod loses its job, and one job its Pod."""
    jobs = {name: guests.job_of(guests.pod(name)) for name in ("kept", "deleted", "cancelled")}
    for name in jobs:
        guests.await_running(name)
    assert cluster.daemon
    cluster.daemon.kill()
    cluster.stop_daemon()
    try:
        guests.delete("deleted")
        guests.await_gone("deleted")
        cluster.sh(f"scancel {jobs['cancelled']}")
    finally:
        cluster.start_daemon()
    guests.await_gone("cancelled")
    return jobs


def _sweep(cluster: Reconciled, *, is_dry: bool) -> None:
    cluster.deploy(values={"scheduler": {"config": {"scheduler": {"orphanJobSweep": {"dryRun": is_dry}}}}})


@check(
    "scheduler-sweep-ends-orphans",
    "After the daemon was killed, a job whose Pod has gone MUST end, and a Pod whose job has, and no other.",
    on=SHARED,
)
def sweep_ends_orphans(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        jobs = _part_them_unseen(cluster, guests)

        cluster.eventually(lambda: guests.placeholders() == {jobs["kept"]: "RUNNING"}, "one job to be left")
        guests.await_running("kept")


@control("scheduler-dry-sweep-only-logs", "With dryRun, the sweep MUST name the job and leave it.", on=SHARED)
def dry_sweep_only_logs(cluster: Reconciled) -> None:
    _sweep(cluster, is_dry=True)
    try:
        with guests_in(cluster) as guests:
            job = _part_them_unseen(cluster, guests)["deleted"]

            said = f"job {job} has no Pod, and would be cancelled"
            cluster.eventually(lambda: said in cluster.log.read_text(encoding="utf-8"), "the sweep")
            assert guests.placeholders()[job] == "RUNNING"
    finally:
        _sweep(cluster, is_dry=False)


@check(
    "scheduler-commits-cost-no-pod",
    "A commit MUST leave Pods and their jobs to end as they would have, also one that turns the scheduler "
    "off for new Pods.",
    on=SHARED,
)
def commits_cost_no_pod(cluster: Reconciled) -> None:
    with guests_in(cluster) as guests:
        guests.await_running(guests.pod("old"))
        job = guests.job_of("old")
        cluster.deploy(values={"slurmConfig": {"MaxJobCount": 9000, "KillWait": 40}})
        cluster.deploy(values={"scheduler": {"enabled": False}})
        try:
            cluster.stop_daemon()
            guests.pod("new")
            cluster.start_daemon()
            assert guests.placeholders() == {job: "RUNNING"}

            guests.end("old")

            assert cluster.await_end(job) == "COMPLETED"
            assert not guests.placeholders()
            assert not guests.node_of("new")
        finally:
            cluster.deploy(values={"scheduler": {"enabled": True}})
        guests.await_running("new")
