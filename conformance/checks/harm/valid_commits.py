from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario, check, control
from conformance.suite.needs import Need
from reconciler.state.status import State

HARM = Scenario("harm")
_SIDE = "PartitionName=side Nodes=ALL"
_SHORT = f"{_SIDE} MaxTime=10"
_FAILS = "#!/bin/sh\nexit 1\n"


def _queue_behind_a_job(subject: Plain | Reconciled, nodes: int) -> str:
    subject.start_job(f"--nodes={nodes} --exclusive")
    return subject.submit("-p side --time=60")


@check(
    "harm-stranding-is-held",
    "A limit that a queued job could never meet MUST be Held, with the job and the line.",
    on=HARM,
)
def stranding_is_held(cluster: Reconciled) -> None:
    cluster.deploy({"extra.conf": f"{_SIDE}\n"})
    job = _queue_behind_a_job(cluster, 2)

    status = cluster.settled(cluster.push({"extra.conf": f"{_SHORT}\n"}))

    assert status.state is State.HELD, f"The commit is {status.state}."
    assert f"extra.conf:1: With this, job {job} " in status.message


@control(
    "harm-plain-strands",
    "Plain Slurm MUST take a MaxTime below what a queued job asks for, and leave the job waiting.",
)
def plain_strands(plain: Plain) -> None:
    plain.start(_SIDE)
    job = _queue_behind_a_job(plain, 1)

    plain.reconfigure(_SHORT)

    plain.eventually(
        lambda: plain.sh(f"squeue -h -j {job} -o %r") == "PartitionTimeLimit", "the job's reason"
    )


@check(
    "harm-no-job-is-rejected",
    "A default that no node can meet MUST be Rejected at its line, and the next job run.",
    on=HARM,
)
def no_job_is_rejected(cluster: Reconciled) -> None:
    # Taking away the partition, which another check's jobs have used, would stop the commit too.
    status = cluster.settled(cluster.push({"extra.conf": f"DefMemPerCPU=100000\n{_SIDE}\n"}))

    assert status.state is State.REJECTED, f"The commit is {status.state}."
    assert "extra.conf:1: " in status.message
    assert cluster.sh("srun echo ran") == "ran"


@control("harm-plain-takes-no-job", "Plain Slurm MUST take a default that no node can meet, and then no job.")
def plain_takes_no_job(plain: Plain) -> None:
    plain.start("SelectTypeParameters=CR_CPU_Memory")

    plain.reconfigure("SelectTypeParameters=CR_CPU_Memory\nDefMemPerCPU=100000")

    assert "Memory specification" in plain.sh("srun true 2>&1", check=False)


@check(
    "harm-failing-prolog-is-undone",
    "A prolog that fails MUST be RolledBack, with every node in service and the next job run.",
    on=HARM,
    needs=[Need.VALUES],
)
def failing_prolog_is_undone(cluster: Reconciled) -> None:
    status = cluster.settled(cluster.push({"files/prolog.d/10-fails.sh": _FAILS}))

    assert status.state is State.ROLLED_BACK, f"The commit is {status.state}."
    assert cluster.sh("srun --nodes=2 echo ran").split() == ["ran", "ran"]


@control(
    "harm-plain-stays-drained",
    "Plain Slurm MUST drain a node whose prolog fails, and leave it drained once the prolog is gone.",
)
def plain_stays_drained(plain: Plain) -> None:
    plain.start("Prolog=/bin/false")
    plain.submit()
    plain.eventually(lambda: "DRAIN" in plain.nodes()["n1"]["State"], "n1 to be drained")

    plain.reconfigure("")

    assert "DRAIN" in plain.nodes()["n1"]["State"]
