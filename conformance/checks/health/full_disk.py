from conformance.checks.health.workers import HEALTH, all_well, await_report, reason, wake
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


def _await_condition(cluster: Reconciled, node: str, name: str, status: str) -> str:
    """Returns its message."""

    def found() -> dict[str, str] | None:
        conditions = cluster.workers()[node]["status"]["conditions"]
        return next((each for each in conditions if (each["type"], each["status"]) == (name, status)), None)

    wake(cluster, node)
    return cluster.eventually(found, f"{name} to be {status} on {node}").get("message", "")


@check(
    "health-full-disk-drains",
    "A full disk MUST drain that node alone, with what fills it as the reason in Slurm and on its pod, "
    "until the disk is well below the limit.",
    on=HEALTH,
)
def full_disk_drains(cluster: Reconciled) -> None:
    sick, other = all_well(cluster)

    assert "No space left" in cluster.sh("head -c 9M /dev/zero 2>&1 >/tmp/hog", sick, check=False)

    cause = "disk: /tmp is 100% full; largest: /tmp/hog 8.0M (root)"
    assert cause in cluster.eventually(lambda: reason(cluster, sick), f"{sick} to be drained")
    assert cluster.sh("srun hostname") == other
    assert cause in _await_condition(cluster, sick, "SlurmDrain", "True")

    cluster.sh("truncate -s 7M /tmp/hog", sick)
    await_report(cluster, sick, "disk warns: /tmp is 88% full")
    assert cause in reason(cluster, sick)

    cluster.sh("rm /tmp/hog", sick)
    cluster.await_idle()
    assert cluster.sh(f"srun --nodelist={sick} hostname") == sick
    assert _await_condition(cluster, sick, "SlurmDrain", "False") == ""


@control(
    "health-plain-ignores-the-exit-code", "Plain Slurm MUST leave a node in service whose check exits 2."
)
def plain_ignores_the_exit_code(plain: Plain) -> None:
    plain.sh("printf '#!/bin/sh\\nexit 2\\n' >/tmp/check && chmod 755 /tmp/check")
    plain.start("HealthCheckProgram=/tmp/check\nHealthCheckInterval=1")

    plain.await_log("slurmd", "health_check failed", 2)

    assert plain.nodes()["n1"]["State"] == "IDLE"
