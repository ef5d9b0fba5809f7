"""The objects that run slurmctld."""

from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.workloads import layout
from reconciler.workloads.objects import (
    Mount,
    cluster_service,
    main_container,
    slurm_pod,
    slurm_stateful_set,
)


def service(spec: ClusterSpec) -> Object:
    return cluster_service(spec, layout.CONTROLLER, layout.controller_name(spec.name), layout.CONTROLLER_PORT)


def stateful_set(spec: ClusterSpec, restart_keys: str) -> Object:
    name, values = layout.controller_name(spec.name), spec.values.get("controller")
    mounts: list[Mount] = [
        ("state", {"persistentVolumeClaim": {"claimName": f"{spec.name}-state"}}, layout.STATE_VOLUME),
        ("jwt", {"emptyDir": {}}, layout.JWT_KEY.rpartition("/")[0]),
    ]
    pod = slurm_pod(
        spec, layout.CONTROLLER, values, "controller.sh", ["slurm.key", "munge.key", "jwt.key"], mounts
    )
    # The pod's own scontrol then needs neither DNS nor the Service.
    pod["hostAliases"] = [{"ip": "127.0.0.1", "hostnames": [name]}, *pod.get("hostAliases", [])]
    ping = f"SLURM_CONF={layout.RUN}/client.conf scontrol ping | grep -q UP"
    main_container(pod).setdefault(
        "readinessProbe", {"exec": {"command": ["sh", "-c", ping]}, "timeoutSeconds": 15}
    )
    return slurm_stateful_set(
        spec, layout.CONTROLLER, values, pod, name=name, service=name, replicas=1, restart_keys=restart_keys
    )
