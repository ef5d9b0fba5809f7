from concurrent.futures import ThreadPoolExecutor

from conformance.checks.ssh.people import PEOPLE, nodes, turn_ssh
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import login
from conformance.subjects.worker_ssh import NO_JOB, ssh_to_worker, ssh_with_key, start_job_of
from conformance.suite.check import check, control
from reconciler.state.status import State

_WHO = "echo $(id -un) $(uname -n) $SLURM_JOB_ID"


@check(
    "ssh-owner-only",
    "A worker MUST let in the owner of a job on it, by their key or from a pod that has none, and nobody "
    "else, not even a sudoer or root.",
    on=PEOPLE,
)
def owner_only(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    first, second = nodes(cluster)
    job = start_job_of(cluster, "ada", second)

    assert NO_JOB in ssh_to_worker(cluster, "ada", first, _WHO)
    assert NO_JOB in ssh_with_key(cluster, "ada", first, _WHO)
    assert NO_JOB in ssh_to_worker(cluster, "bob", second, _WHO)
    assert "Permission denied" in ssh_to_worker(cluster, "bob", f"ada@{second}", _WHO)
    assert "Permission denied" in ssh_with_key(cluster, "ada", second, _WHO, key="bob")
    as_root = f"for try in 1 2 3 4 5 6; do ssh -o BatchMode=yes {second} id 2>&1; done"
    assert cluster.sh(as_root, login(cluster), check=False).count("Permission denied") == 6
    # Last, since sshd's own default is to bar an address from which it has refused so many.
    assert ssh_to_worker(cluster, "ada", second, _WHO) == f"ada {second} {job}"
    assert ssh_with_key(cluster, "ada", second, _WHO) == f"ada {second} {job}"

    start_job_of(cluster, "ada", first)
    as_mpirun_does = f"ssh -o BatchMode=yes {second} '{_WHO}'"
    assert ssh_to_worker(cluster, "ada", first, as_mpirun_does) == f"ada {second} {job}"


@control("ssh-other-owner", "Once the sudoer has a job on that worker, the same ssh MUST work.", on=PEOPLE)
def other_owner(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    _, node = nodes(cluster)
    job = start_job_of(cluster, "bob", node)

    assert ssh_to_worker(cluster, "bob", node, _WHO) == f"bob {node} {job}"


@check("ssh-ends-with-the-job", "A session and what it runs MUST end when the job does.", on=PEOPLE)
def ends_with_the_job(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    _, node = nodes(cluster)
    job = start_job_of(cluster, "ada", node)

    def is_in() -> bool:
        return bool(cluster.sh("pgrep -u ada -fx 'sleep 250'", node, check=False))

    with ThreadPoolExecutor() as pool:
        session = pool.submit(ssh_to_worker, cluster, "ada", node, "echo in; sleep 250; echo stayed")
        cluster.eventually(is_in, "the session to start")
        cluster.sh(f"scancel {job}")
        said = session.result().split()

    assert "in" in said and "stayed" not in said
    assert cluster.sh("pgrep -u ada -fx 'sleep 250' || echo none", node) == "none"


@check(
    "ssh-removed-user",
    "A user whose removal is Held for their job MUST be kept out of its worker, with the job left running.",
    on=PEOPLE,
)
def removed_user(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    _, node = nodes(cluster)
    job = start_job_of(cluster, "cat", node)
    assert ssh_with_key(cluster, "cat", node, _WHO) == f"cat {node} {job}"

    cluster.edit("cluster.yaml", {"users": {"cat": None}})

    assert cluster.settled(cluster.push()).state is State.HELD
    assert "Connection closed" in ssh_with_key(cluster, "cat", node, _WHO)
    assert cluster.jobs()[job] == "RUNNING"
