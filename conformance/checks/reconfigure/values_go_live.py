from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from conformance.suite.needs import Need


@check(
    "reconfigure-values-go-live",
    "Values from values.yaml and extra.conf MUST be in the running controller when the commit is Live, "
    "with no pod restarted.",
    on=TWO_WORKERS,
    needs=[Need.VALUES],
)
def values_go_live(cluster: Reconciled) -> None:
    pods = cluster.incarnations()

    cluster.deploy(
        {"extra.conf": "MaxJobCount=20000\nSchedulerParameters=defer,bf_continue\n"},
        {"slurmConfig": {"KillWait": 45}},
    )

    live = cluster.config()
    assert live["MaxJobCount"] == "20000"
    assert live["SchedulerParameters"] == "defer,bf_continue"
    assert live["KillWait"] == "45 sec"
    assert cluster.incarnations() == pods


@control(
    "reconfigure-file-alone-is-not-live",
    "Plain Slurm MUST keep the old value while the new one is only in its file, until a reconfigure.",
)
def file_alone_is_not_live(plain: Plain) -> None:
    plain.start()

    plain.mount("MaxJobCount=20000")
    assert plain.config()["MaxJobCount"] == "10000"

    plain.reconfigure("MaxJobCount=20000")
    assert plain.config()["MaxJobCount"] == "20000"
