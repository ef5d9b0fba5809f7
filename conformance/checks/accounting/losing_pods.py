from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, recorded
from conformance.suite.check import check, control


@check(
    "accounting-survives-losing-pods",
    "Deleting the controller, slurmdbd and database pods MUST lose no job and no accounting record.",
    on=WHOLE,
)
def survives_losing_pods(cluster: Reconciled) -> None:
    ended = cluster.submit(command="true")
    cluster.eventually(lambda: recorded(cluster, ended, "state") == "COMPLETED", "a first record")
    running, queued = cluster.start_job(), cluster.submit("--hold", "true")
    pods = [f"{cluster.name}-{part}-0" for part in ("controller", "accounting", "database")]
    before = cluster.incarnations()

    cluster.kubectl("delete", "pod", *pods)

    cluster.eventually(lambda: recorded(cluster, ended, "state") == "COMPLETED", "the record to be back", 420)
    cluster.deploy()
    assert all(cluster.incarnations()[pod] != before[pod] for pod in pods)
    assert (cluster.jobs()[running], cluster.jobs()[queued]) == ("RUNNING", "PENDING")
    cluster.sh(f"scancel {running} && scontrol release {queued}")
    cluster.eventually(lambda: recorded(cluster, queued, "state") == "COMPLETED", "the queued job's record")
    assert recorded(cluster, running, "state").startswith("CANCELLED")


@control("accounting-has-no-record-unasked", "sacct MUST show nothing for a job that never was.", on=WHOLE)
def has_no_record_unasked(cluster: Reconciled) -> None:
    assert cluster.sh("sacct -nPX -j 999999 -o state") == ""
