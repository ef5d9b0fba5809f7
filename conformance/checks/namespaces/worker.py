"""One worker on cgroup v2 with room for two jobs, and a login pod."""

from conformance.checks.ssh.people import with_login_pod
from conformance.subjects.cgroup_v2 import on_cgroup_v2
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario
from conformance.suite.needs import Need


def _prepare(cluster: Reconciled) -> None:
    with_login_pod(cluster)
    worker = {
        "config": {"CPUs": 2},
        # SUNK's probe loads Slurm's libraries, which takes an emulated node too long.
        "readinessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 120, "timeoutSeconds": 60},
        **on_cgroup_v2(cluster),
    }
    # No more than is needed. Without the starter's own CgroupPlugin, Slurm's cgroup plugins apply.
    rights = {"capabilities": {"add": ["SYS_NICE", "SYS_ADMIN"]}}
    cluster.values(
        compute={"securityContext": rights, "nodes": {"cpu": worker}},
        slurmConfig={
            "cgroupConfig": {"CgroupPlugin": None},
            "namespaceConfig": {"enabled": True},
            "SlurmdTimeout": 600,
        },
    )


ON_CGROUP_V2 = Scenario("namespaces", _prepare, workers=1, needs=(Need.VALUES, Need.ENTRYPOINTS))


def namespace_config(**section: object) -> dict[str, object]:
    return {"slurmConfig": {"namespaceConfig": {"enabled": True, "defaults": None} | section}}
