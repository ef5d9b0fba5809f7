from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, worker
from conformance.suite.check import check, control


@check(
    "scripts-s6-run",
    "A one-shot s6 script MUST run once, before the long-running ones, which restart if they end.",
    on=WHOLE,
)
def s6_run(cluster: Reconciled) -> None:
    pod = worker(cluster)
    first = cluster.sh("cat /tmp/first", pod)

    cluster.sh("kill $(cat /tmp/pid)", pod)

    cluster.eventually(lambda: cluster.sh("cat /tmp/then", pod).split() == [first, first], "a second start")


@control("scripts-s6-stay-on-workers", "compute.s6 MUST NOT run in a login pod.", on=WHOLE)
def s6_stay_on_workers(cluster: Reconciled) -> None:
    assert cluster.sh("test -e /tmp/first || echo absent", f"{cluster.name}-login-0") == "absent"
