from concurrent.futures import ThreadPoolExecutor

from conformance.checks.namespaces.worker import ON_CGROUP_V2, namespace_config
from conformance.checks.ssh.people import turn_ssh
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import worker
from conformance.subjects.worker_ssh import ssh_to_worker, start_job_of
from conformance.suite.check import check, control

_LOOK = "ls /tmp/*.mark /dev/shm/*.mark; pgrep -afx 'sleep 900.' | cut -d' ' -f2-"


def _marks_of(number: int) -> set[str]:
    return {f"/tmp/{number}.mark", f"/dev/shm/{number}.mark", f"sleep 900{number}"}


def _start(cluster: Reconciled, user: str, number: int) -> str:
    script = f"touch /tmp/{number}.mark /dev/shm/{number}.mark; exec sleep 900{number}"
    job = start_job_of(cluster, user, worker(cluster), script)
    running = f"pgrep -fx 'sleep 900{number}'"
    cluster.eventually(lambda: cluster.sh(running, worker(cluster), check=False), "its marks")
    return job


def _seen_by_two_jobs(cluster: Reconciled) -> list[set[str]]:
    """Both are one user's, so that no file's mode is why one can't see the other."""
    jobs = [_start(cluster, "ada", number) for number in (1, 2)]
    step = f'sudo -u ada srun --overlap --chdir=/ --jobid={{}} sh -c "{_LOOK}"'
    return [{*cluster.sh(step.format(job), cluster.pod("login")).splitlines()} for job in jobs]


@check(
    "namespaces-private",
    "Each of two jobs on a worker MUST see its own /tmp, /dev/shm and processes, and not the other's.",
    on=ON_CGROUP_V2,
    since="25.11",
    disruptive=True,
)
def private(cluster: Reconciled) -> None:
    cluster.deploy(values=namespace_config())

    assert _seen_by_two_jobs(cluster) == [_marks_of(1), _marks_of(2)]


@check(
    "namespaces-ssh-joins-the-job",
    "An ssh session MUST land in the namespaces and the cgroup of its user's job, and end with that job.",
    on=ON_CGROUP_V2,
    since="25.11",
    disruptive=True,
)
def ssh_joins_the_job(cluster: Reconciled) -> None:
    cluster.deploy(values=namespace_config())
    turn_ssh(cluster, on=True)
    job, _, node = _start(cluster, "ada", 1), _start(cluster, "bob", 2), worker(cluster)

    def cgroup_of(command: str) -> str:
        return cluster.sh(f"cat /proc/$(pgrep -fx '{command}')/cgroup", node, check=False)

    assert {*ssh_to_worker(cluster, "ada", node, _LOOK).splitlines()} == _marks_of(1)
    with ThreadPoolExecutor() as pool:
        session = pool.submit(ssh_to_worker, cluster, "ada", node, "sleep 250; echo stayed")
        adopted = cluster.eventually(lambda: cgroup_of("sleep 250"), "the session to start")
        of_job = cgroup_of("sleep 9001").partition("/step_batch")[0]
        cluster.sh(f"scancel {job}")
        assert "stayed" not in session.result()
    assert adopted.startswith(f"{of_job}/step_extern")


@control(
    "namespaces-off-shares",
    "With namespaceConfig off, each of the same two jobs MUST see the other's files and processes.",
    on=ON_CGROUP_V2,
    since="25.11",
    disruptive=True,
)
def off_shares(cluster: Reconciled) -> None:
    cluster.deploy(values=namespace_config(enabled=False))

    assert _seen_by_two_jobs(cluster) == [_marks_of(1) | _marks_of(2)] * 2
