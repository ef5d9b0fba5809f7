from conformance.checks.reconfigure.scenarios import RESTARTING, TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.witness import start_witness
from conformance.suite.check import check, control
from conformance.suite.needs import Need
from reconciler.state.status import State


@check(
    "reconfigure-restart-key-restarts",
    "A new AuthType MUST wait for the queue to empty, then restart the daemons, after which jobs run.",
    on=RESTARTING,
    needs=[Need.ANY_AUTH],
)
def restart_key_restarts(cluster: Reconciled) -> None:
    other = "slurm" if cluster.settings.auth == "munge" else "munge"
    job, pods = start_witness(cluster), cluster.incarnations()

    revision = cluster.push(
        values={"slurmConfig": {"AuthType": f"auth/{other}", "CredType": f"cred/{other}"}}
    )

    assert cluster.settled(revision).state is State.HELD
    assert cluster.incarnations() == pods
    # The restart begins as soon as the job ends, so Slurm is asked about it only afterwards.
    cluster.sh(f"scancel --batch --signal=USR1 {job}")
    cluster.reaches(State.LIVE, revision)
    assert cluster.final_state(job) == "COMPLETED"
    assert cluster.config()["AuthType"] == f"auth/{other}"
    assert not {*cluster.incarnations().values()} & {*pods.values()}
    assert cluster.sh("srun echo ran") == "ran"


@check(
    "reconfigure-fixed-port-is-rejected",
    "A new SlurmctldPort, which a reconfigure would show and not use, MUST be Rejected at its line.",
    on=TWO_WORKERS,
)
def fixed_port_is_rejected(cluster: Reconciled) -> None:
    status = cluster.settled(cluster.push({"extra.conf": "KillWait=20\nSlurmctldPort=7817\n"}))

    assert status.state is State.REJECTED
    assert [each.line for each in status.findings if each.severity == "error"] == [2]
    assert cluster.config()["SlurmctldPort"] == "6817"


@control(
    "reconfigure-plain-shows-a-port-it-lacks",
    "Plain Slurm MUST show a new SlurmctldPort after a reconfigure, and listen on it only after a restart.",
)
def plain_shows_a_port_it_lacks(plain: Plain) -> None:
    def listens() -> bool:
        return f":{7817:04X} 00000000:0000 0A" in plain.sh("cat /proc/net/tcp")

    plain.start()

    plain.reconfigure("SlurmctldPort=7817")
    assert plain.config()["SlurmctldPort"] == "7817"
    assert not listens()

    plain.stop("slurmctld")
    plain.spawn("slurmctld")
    plain.eventually(listens, "slurmctld to listen on the new port")
