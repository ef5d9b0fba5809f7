from conformance.checks.fallback.broken import (
    NEW,
    OLD,
    RUNNING,
    must_be_rejected,
    must_die_after_success,
    places_blamed,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "fallback-recovers",
    "The next good commit after a broken one MUST go Live with no other action, and clear the report.",
    on=RUNNING,
)
def recovers(cluster: Reconciled) -> None:
    must_be_rejected(cluster, "KillWait=soon")

    status = cluster.deploy({"extra.conf": f"{OLD}KillWait=17\n"})

    assert cluster.config()["KillWait"] == "17 sec"
    assert places_blamed(status) == []


@control(
    "fallback-sidecar-cannot-revive",
    "The polling sidecar MUST fail to apply a good file once a broken one has killed the controller.",
)
def sidecar_cannot_revive(plain: Plain) -> None:
    must_die_after_success(plain, "slurmctld", "SchedulerType=sched/nope", of="sched/nope")

    # scontrol goes on trying to connect for this many seconds.
    plain.mount(f"{NEW}MessageTimeout=1")

    plain.await_log("sidecar", "Failed to reconfigure")
    assert plain.log("sidecar").count("SUCCESS") == 1
