from conformance.checks.oom.workers import (
    CONTAINED,
    MODEST,
    ON_CGROUP_V2,
    run_hog,
)
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "oom-job-over-its-request",
    "A job that outgrows its --mem MUST end as OUT_OF_MEMORY, with its worker not restarted.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def job_over_its_request(cluster: Reconciled) -> None:
    assert run_hog(cluster, CONTAINED, asks=MODEST // 2, takes=MODEST) == "OUT_OF_MEMORY"


@control(
    "oom-job-within-its-request",
    "The same job MUST complete when it asks for enough.",
    on=ON_CGROUP_V2,
    disruptive=True,
)
def job_within_its_request(cluster: Reconciled) -> None:
    assert run_hog(cluster, CONTAINED, asks=MODEST * 2, takes=MODEST) == "COMPLETED"
