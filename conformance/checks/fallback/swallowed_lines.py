from conformance.checks.fallback.broken import (
    RUNNING,
    give_to_sidecar,
    must_be_rejected,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control

# A line break has been lost, and Slurm takes the second directive for part of the path.
_SWALLOWED = "Prolog=/bin/trueMaxJobCount=20000"


@check(
    "fallback-swallowed-directive",
    "A directive that Slurm would read as part of the one before it MUST be Rejected at its line.",
    on=RUNNING,
)
def swallowed_directive(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _SWALLOWED)


@control(
    "fallback-sidecar-accepts-swallowed-directive",
    "The polling sidecar MUST report success for a swallowed directive, which is then not live.",
)
def sidecar_accepts_swallowed_directive(plain: Plain) -> None:
    give_to_sidecar(plain, _SWALLOWED)

    plain.await_log("sidecar", "SUCCESS")
    plain.eventually(lambda: plain.loads() > 1, "a reconfigure")

    live = plain.config()
    assert (live["MaxArraySize"], live["MaxJobCount"]) == ("2222", "10000")
