from conformance.checks.ssh.people import PEOPLE, nodes, turn_ssh
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.worker_ssh import ssh_to_worker, start_job_of
from conformance.suite.check import check, control
from reconciler.findings import Finding

_FIND = "$(find /lib/ /usr/lib*/ -name 'pam_slurm_adopt.so*' | head -n 1)"


def _warnings(cluster: Reconciled) -> list[Finding]:
    status = cluster.status()
    return [each for each in status.findings if each.id == "ssh-unavailable"] if status else []


@check(
    "ssh-fails-closed",
    "Workers without pam_slurm_adopt MUST let nobody in, and the status say so at the right line.",
    on=PEOPLE,
)
def fails_closed(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)
    _, node = nodes(cluster)
    start_job_of(cluster, "ada", node)
    try:
        # This stands in for an image that lacks it.
        for each in nodes(cluster):
            cluster.sh(f"module={_FIND} && mv $module $module.gone", each)
        cluster.kubectl("annotate", "pod", *nodes(cluster), "slurmcd.io/sshd-seen-")
        assert "Connection closed" in ssh_to_worker(cluster, "ada", node, "true")

        turn_ssh(cluster, on=True)

        [found] = _warnings(cluster)
        assert "no pam_slurm_adopt" in found.message
        lines = (cluster.work / found.file).read_text().splitlines()
        assert [each.strip() for each in lines[found.line - 2 : found.line]] == ["ssh:", "enabled: true"]
    finally:
        for each in nodes(cluster):
            cluster.sh(f"module={_FIND} && mv $module ${{module%.gone}}", each, check=False)


@control("ssh-no-false-alarm", "With the module there, the status MUST have no such warning.", on=PEOPLE)
def no_false_alarm(cluster: Reconciled) -> None:
    turn_ssh(cluster, on=True)

    assert not _warnings(cluster)
