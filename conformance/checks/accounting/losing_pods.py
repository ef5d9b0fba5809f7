from dataclasses import dataclass

from conformance.checks.accounting.plain_slurmdbd import restart_with_empty_disks, start_with_slurmdbd
from conformance.subjects.commands import SlurmCommands
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, await_record
from conformance.subjects.witness import has_survived, start_witness
from conformance.suite.check import check, control, must_fail
from conformance.suite.needs import Need


@dataclass(frozen=True)
class Work:
    ended: str
    running: str
    queued: str


def _give_work(subject: SlurmCommands) -> Work:
    ended = subject.submit(command="true")
    assert await_record(subject, ended) == "COMPLETED"
    return Work(ended, start_witness(subject), subject.submit("--hold", "true"))


def _must_have_kept(subject: SlurmCommands, work: Work) -> None:
    # slurmdbd may be up before its database is, and every database has the QoS normal.
    both = "scontrol ping | grep -q UP && sacctmgr -n show qos"
    subject.eventually(lambda: subject.sh(both, check=False), "slurmctld and the database to answer", 420)
    kept = {
        "the record": subject.sh(f"sacct -nPX -j {work.ended} -o state") == "COMPLETED",
        "the queued job": subject.jobs().get(work.queued) == "PENDING",
        "the running job": has_survived(subject, work.running),
    }
    lost = [what for what, is_kept in kept.items() if not is_kept]
    assert not lost, f"Lost {', '.join(lost)}."


@check(
    "accounting-survives-losing-pods",
    "Deleting the controller, slurmdbd and database pods MUST lose no job and no accounting record.",
    on=WHOLE,
    needs=[Need.DATABASE],
)
def survives_losing_pods(cluster: Reconciled) -> None:
    work, before = _give_work(cluster), cluster.incarnations()
    pods = [f"{cluster.name}-{part}-0" for part in ("controller", "accounting", "database")]

    cluster.replace_pods(*pods)

    cluster.deploy()
    assert all(cluster.incarnations()[pod] != before[pod] for pod in pods)
    _must_have_kept(cluster, work)
    cluster.sh(f"scontrol release {work.queued}")
    assert [await_record(cluster, job) for job in (work.running, work.queued)] == ["COMPLETED"] * 2


@check("accounting-has-no-record-unasked", "sacct MUST show nothing for a job that never was.", on=WHOLE)
def has_no_record_unasked(cluster: Reconciled) -> None:
    assert cluster.sh("sacct -nPX -j 999999 -o state") == ""


@control(
    "accounting-empty-disks-lose-everything",
    "A controller and a database that restart on empty disks MUST lose the same jobs and the same record.",
)
def empty_disks_lose_everything(plain: Plain) -> None:
    start_with_slurmdbd(plain)
    work = _give_work(plain)

    restart_with_empty_disks(plain)

    with must_fail("Lost the record, the queued job, the running job."):
        _must_have_kept(plain, work)
