from conformance.checks.ssh.people import PEOPLE, nodes, turn_ssh
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import login
from conformance.subjects.worker_ssh import NO_JOB, ssh_to_worker, start_job_of
from conformance.suite.check import check, control

_REFUSED = "Connection refused"


def _await_answer(cluster: Reconciled, node: str, words: str) -> None:
    cluster.eventually(lambda: words in ssh_to_worker(cluster, "ada", node, "true"), f"ssh to say {words!r}")


@check(
    "ssh-on-and-off",
    "Turning ssh on and off MUST restart no pod and cost no job, with an sshd that dies started again.",
    on=PEOPLE,
)
def on_and_off(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=False)
    pods, (_, node) = cluster.incarnations(), nodes(cluster)
    with_a_late_step = "until [ -e /dev/shm/go-$SLURM_JOB_ID ]; do sleep 0.2; done; srun true"
    older = start_job_of(cluster, "ada", node, with_a_late_step)

    turn_ssh(cluster, on=True)

    # It has no extern step to adopt a session.
    assert NO_JOB in ssh_to_worker(cluster, "ada", node, "true")
    cluster.sh(f"kill -KILL $(cat /run/slurmcd/ssh/sshd.pid) && touch /dev/shm/go-{older}", node)
    assert cluster.await_end(older) == "COMPLETED"
    _await_answer(cluster, node, NO_JOB)
    newer = start_job_of(cluster, "ada", node, with_a_late_step)

    turn_ssh(cluster, on=False)

    _await_answer(cluster, node, _REFUSED)
    cluster.sh(f"touch /dev/shm/go-{newer}", node)
    assert cluster.await_end(newer) == "COMPLETED"
    assert cluster.incarnations() == pods


@control("ssh-off-by-default", "With ssh off, the owner of a job MUST find no sshd on its worker.", on=PEOPLE)
def off(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=False)
    _, node = nodes(cluster)
    start_job_of(cluster, "ada", node)

    _await_answer(cluster, node, _REFUSED)


@check(
    "ssh-new-worker",
    "A worker that starts while slurmcd is down MUST run sshd, with the host key that login pods trust.",
    on=PEOPLE,
)
def new_worker(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    _, node = nodes(cluster)
    scan = f"ssh-keyscan {node} 2>/dev/null | grep -v '^#'"
    key = cluster.sh(scan, login(cluster))
    cluster.stop_daemon()
    try:
        cluster.replace_pods(node)
        _await_answer(cluster, node, NO_JOB)
        assert cluster.eventually(lambda: cluster.sh(scan, login(cluster), check=False), "its key") == key
    finally:
        cluster.start_daemon()
