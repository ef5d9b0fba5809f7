import shlex
from collections.abc import Callable
from functools import partial

from conformance.subjects.commands import SlurmCommands
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import S6, WHOLE, login, worker
from conformance.suite.check import check, control, must_fail
from conformance.suite.needs import Need


def _must_start_again(subject: SlurmCommands, sh: Callable[[str], str], patience: float = 180) -> None:
    # A long-running script is started in the background, so its daemon may be up before it is.
    pid = subject.eventually(lambda: sh("cat /tmp/pid || true"), "a first start")
    once = sh("cat /tmp/first").split()
    assert len(once) == 1, f"The one-shot script ran {len(once)} times."
    assert sh("cat /tmp/then").split() == once, "The long-running script did not come after it."

    sh(f"kill {pid}")

    subject.eventually(lambda: sh("cat /tmp/then").split() == once * 2, "a second start", patience)


@check(
    "scripts-s6-run",
    "A one-shot s6 script MUST run once, before the long-running ones, which restart if they end.",
    on=WHOLE,
    needs=[Need.ENTRYPOINTS],
)
def s6_run(cluster: Reconciled) -> None:
    _must_start_again(cluster, partial(cluster.sh, pod=worker(cluster)))


@check(
    "scripts-s6-stay-on-workers",
    "compute.s6 MUST NOT run in a login pod.",
    on=WHOLE,
    needs=[Need.ENTRYPOINTS],
)
def s6_stay_on_workers(cluster: Reconciled) -> None:
    assert cluster.sh("test -e /tmp/first || echo absent", login(cluster)) == "absent"


@control(
    "scripts-unsupervised-script-stays-down",
    "Started by a plain shell, the same long-running script MUST stay down once it has ended.",
)
def unsupervised_script_stays_down(plain: Plain) -> None:
    first, then = (shlex.quote(S6[name]["script"]) for name in ("first", "then"))
    plain.sh(f"sh -c {first}; sh -c {then} >/dev/null 2>&1 &")

    # A worker starts it again after one second.
    with must_fail("a second start"):
        _must_start_again(plain, plain.sh, patience=3)
