"""One broken change, given to slurmcd and to the sidecar: a good line, and a fault on the line after it."""

from collections.abc import Mapping

from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from reconciler.findings import errors_in
from reconciler.state.status import State, Status

OLD, NEW = "MaxArraySize=1111\n", "MaxArraySize=2222\n"


def _prepare(cluster: Reconciled) -> None:
    cluster.write({"extra.conf": OLD})


RUNNING = Scenario("fallback", _prepare, workers=1)


def places_blamed(status: Status) -> list[tuple[str, int]]:
    return [(each.file.rpartition("/")[2], each.line) for each in errors_in(status.findings)]


def must_be_rejected(
    cluster: Reconciled,
    fault: str,
    files: Mapping[str, str] | None = None,
    *,
    at: tuple[str, int] = ("extra.conf", 2),
) -> None:
    def live() -> object:
        return cluster.config()["MaxArraySize"], cluster.loads(), cluster.incarnations()

    before, good = live(), cluster.git("rev-parse", "HEAD")

    status = cluster.settled(cluster.push({"extra.conf": f"{NEW}{fault}\n", **(files or {})}))

    assert status.state is State.REJECTED, f"The commit is {status.state}, not Rejected."
    assert at in places_blamed(status)
    assert status.live_revision == good
    assert live() == before


def give_to_sidecar(plain: Plain, fault: str, files: Mapping[str, str] | None = None) -> None:
    plain.start(OLD, sidecar=True)
    plain.mount(NEW + fault, files)


def must_fall_back_silently(plain: Plain, fault: str) -> None:
    give_to_sidecar(plain, fault)

    plain.await_log("sidecar", "Failed to reconfigure", times=2)

    assert plain.answers()
    assert plain.config()["MaxArraySize"] == "1111"
    assert plain.loads() == 1
    assert "pars" not in plain.log("slurmctld").lower()


def must_die_after_success(
    plain: Plain, daemon: str, fault: str, files: Mapping[str, str] | None = None, *, of: str = ""
) -> None:
    give_to_sidecar(plain, fault, files)

    plain.await_log("sidecar", "SUCCESS")

    plain.must_die_of(daemon, of)
