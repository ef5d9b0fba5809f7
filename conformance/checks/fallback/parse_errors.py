from conformance.checks.fallback.broken import (
    NEW,
    RUNNING,
    give_to_sidecar,
    must_be_rejected,
    must_fall_back_silently,
)
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control

_TWO_DIRECTIVES = "MaxJobCount=20000 Prolog=/bin/true"
_UNKNOWN_KEY = "MaxJobsCount=20000"
_BAD_VALUE = "KillWait=soon"
_MISSING_INCLUDE = "Include /etc/slurm/absent.conf"


@check(
    "fallback-two-directives",
    "Two directives on one line MUST be Rejected at that line, with the old config live.",
    on=RUNNING,
)
def two_directives(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _TWO_DIRECTIVES)


@check(
    "fallback-unknown-key",
    "An unknown key MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
)
def unknown_key(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _UNKNOWN_KEY)


@check(
    "fallback-bad-value",
    "A value of the wrong type MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
)
def bad_value(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _BAD_VALUE)


@check(
    "fallback-missing-include",
    "An Include of a missing file MUST be Rejected at its line, with the old config live.",
    on=RUNNING,
)
def missing_include(cluster: Reconciled) -> None:
    must_be_rejected(cluster, _MISSING_INCLUDE)


@check(
    "fallback-status-tells",
    "The status command MUST exit 1 and give the file and line of a parse error, while jobs run on.",
    on=RUNNING,
)
def status_tells(cluster: Reconciled) -> None:
    job = start_witness(cluster)
    revision = cluster.push({"extra.conf": f"{NEW}{_TWO_DIRECTIVES}\n"})

    told = cluster.slurmcd("status", cluster.name, "--wait", revision, "--timeout=400")

    assert told.returncode == 1
    assert "Rejected" in told.stdout
    assert f"clusters/{cluster.name}/extra.conf:2" in told.stdout
    assert has_survived(cluster, job)


@control(
    "fallback-sidecar-hides-two-directives",
    "Under the polling sidecar, two directives on one line MUST leave the old config live without a sign.",
)
def sidecar_hides_two_directives(plain: Plain) -> None:
    must_fall_back_silently(plain, _TWO_DIRECTIVES)


@control(
    "fallback-sidecar-hides-unknown-key",
    "Under the polling sidecar, an unknown key MUST leave the old config live without a sign.",
)
def sidecar_hides_unknown_key(plain: Plain) -> None:
    must_fall_back_silently(plain, _UNKNOWN_KEY)


@control(
    "fallback-sidecar-hides-bad-value",
    "Under the polling sidecar, a value of the wrong type MUST leave the old config live without a sign.",
)
def sidecar_hides_bad_value(plain: Plain) -> None:
    must_fall_back_silently(plain, _BAD_VALUE)


@control(
    "fallback-sidecar-stalls-on-missing-include",
    "The polling sidecar MUST stall on an Include of a missing file, with the old config live.",
)
def sidecar_stalls_on_missing_include(plain: Plain) -> None:
    give_to_sidecar(plain, _MISSING_INCLUDE)

    plain.await_log("sidecar", "cannot stat file")

    assert plain.config()["MaxArraySize"] == "1111"
    assert "SUCCESS" not in plain.log("sidecar")
