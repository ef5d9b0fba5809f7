"""The objects that run slurmctld."""

from reconciler.render.pods import api_value
from reconciler.render.stock import user_set
from reconciler.spec.cluster import ClusterSpec
from reconciler.targets import labels
from reconciler.targets.native import layout
from reconciler.targets.native.objects import Mount, main_container, named, slurm_pod, slurm_stateful_set
from reconciler.targets.rendered import Object


def state_volume(spec: ClusterSpec) -> Object:
    """A claim of its own, since one from a StatefulSet's template could never be resized."""
    values = spec.values.at("controller.stateVolume")
    storage_class = user_set(values).get("storageClassName").text
    return {
        **named(spec, "v1", "PersistentVolumeClaim", f"{spec.name}-state", layout.CONTROLLER),
        "spec": {
            "accessModes": api_value(values.get("accessModes")) or ["ReadWriteOnce"],
            "resources": {"requests": {"storage": values.get("size").text}},
            **({"storageClassName": storage_class} if storage_class else {}),
        },
    }


def service(spec: ClusterSpec) -> Object:
    return {
        **named(spec, "v1", "Service", layout.controller_name(spec.name), layout.CONTROLLER),
        "spec": {
            "selector": labels.of_component(spec.name, layout.CONTROLLER),
            "ports": [{"name": "slurmctld", "port": layout.CONTROLLER_PORT}],
            # Workers retry by themselves, and should not also wait for a probe.
            "publishNotReadyAddresses": True,
        },
    }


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
