import json
from dataclasses import dataclass

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, login, new_key, ssh, worker
from conformance.suite.check import check, control, must_fail
from conformance.suite.needs import Need
from reconciler.state.status import State


@dataclass(frozen=True)
class Srun:
    pid: str
    job: str


def _admit_cy(cluster: Reconciled) -> None:
    """Once for all these checks, since each commit takes time."""
    if "cy" not in cluster.sh("cut -d: -f1 /etc/passwd").split():
        declare(cluster, "cy", 2003)
        cluster.deploy()


def _start_srun(cluster: Reconciled) -> Srun:
    """Returns once srun has passed on its task's output. It can lose a signal that comes any sooner."""
    _admit_cy(cluster)
    task = "sh -c 'echo $SLURM_JOB_ID; exec sleep 3600'"
    pid = ssh(cluster, "cy", f": >srun.out; srun {task} >srun.out 2>/dev/null </dev/null & echo $!")
    assert pid.isdigit(), pid
    job = cluster.eventually(lambda: cluster.sh("cat ~cy/srun.out", login(cluster)), "srun's task to start")
    return Srun(pid, job)


def _must_run_on(cluster: Reconciled, srun: Srun) -> None:
    # Slurm goes on calling a job RUNNING after its srun has been killed.
    name = cluster.sh(f"cat /proc/{srun.pid}/comm || true", login(cluster))
    assert name == "srun", f"The srun of job {srun.job} has gone."
    assert cluster.jobs()[srun.job] == "RUNNING"


def _must_be_trusted(cluster: Reconciled) -> None:
    said = ssh(cluster, "cy", "echo in")
    assert said == "in", f"ssh said: {said.splitlines()[-1:]}"


@check(
    "login-restart-waits-for-srun",
    "A change to a login pod MUST wait for the srun that runs in it, and the new pod have the same host key.",
    on=WHOLE,
)
def restart_waits_for_srun(cluster: Reconciled) -> None:
    srun, before = _start_srun(cluster), cluster.incarnations()[login(cluster)]

    revision = cluster.push(values={"login": {"sshdConfig": {"SetEnv": "SITE=new"}}})

    cluster.eventually(lambda: "srun and salloc" in str(cluster.status()), "the pass to wait for srun")
    _must_run_on(cluster, srun)
    assert cluster.incarnations()[login(cluster)] == before
    cluster.sh(f"scancel {srun.job}")
    cluster.reaches(State.LIVE, revision)
    _must_be_trusted(cluster)
    assert ssh(cluster, "cy", "echo $SITE") == "new"


@check("login-job-ends-with-its-srun", "A job MUST end when its srun is stopped.", on=WHOLE)
def job_ends_with_its_srun(cluster: Reconciled) -> None:
    srun = _start_srun(cluster)
    _must_run_on(cluster, srun)

    cluster.sh(f"kill {srun.pid}", login(cluster))

    assert cluster.await_end(srun.job) in ("CANCELLED", "FAILED")


@control(
    "login-restart-at-once-loses-srun",
    "A login container that restarts without waiting MUST lose the srun that ran in it.",
    on=WHOLE,
)
def restart_at_once_loses_srun(cluster: Reconciled) -> None:
    srun = _start_srun(cluster)

    # The pod keeps its address. If that went, the job would be COMPLETING for 90 s, trying to reach it.
    cluster.restart_container(login(cluster))

    with must_fail("has gone"):
        _must_run_on(cluster, srun)


@control(
    "login-new-host-key-is-distrusted",
    "A login pod that comes back with another host key MUST be refused by ssh.",
    on=WHOLE,
    needs=[Need.ENTRYPOINTS],
)
def new_host_key_is_distrusted(cluster: Reconciled) -> None:
    _admit_cy(cluster)
    _must_be_trusted(cluster)
    new_key(cluster, "host")
    patch = {"stringData": {"host.key": cluster.sh("cat /tmp/host.key", worker(cluster)) + "\n"}}
    cluster.kubectl("patch", "secret", f"{cluster.name}-ssh-host-key", "--patch", json.dumps(patch))

    try:
        cluster.replace_pods(login(cluster))

        with must_fail("Host key verification failed"):
            _must_be_trusted(cluster)
    finally:
        # Later checks trust the new key.
        cluster.sh("rm /tmp/known_hosts", worker(cluster))
