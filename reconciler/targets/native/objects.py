"""What the objects of every component have in common."""

from collections.abc import Sequence

from reconciler.digest import digest
from reconciler.render.pods import container_settings, pod_metadata, pod_settings
from reconciler.render.stock import image_of
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets import labels
from reconciler.targets.native import bundle, layout
from reconciler.targets.rendered import Object

_SCRIPTS = ("controller.sh", "files.sh", "supervise.sh", "worker.sh")
# A volume's name without "slurmcd-", its source, and where the main container mounts it.
Mount = tuple[str, Object, str]


def named(spec: ClusterSpec, api_version: str, kind: str, name: str, component: str | None = None) -> Object:
    ours = labels.of_component(spec.name, component) if component else {labels.CLUSTER: spec.name}
    every = {**pod_metadata(spec, Value())["labels"], **ours, "app.kubernetes.io/managed-by": "slurmcd"}
    metadata = {"name": name, "namespace": spec.namespace, "labels": every}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def config_maps(spec: ClusterSpec, files: SlurmFiles) -> list[Object]:
    """The scripts are no part of a pod's template, so that upgrading slurmcd restarts nothing."""
    scripts = {name: bundle.script(name) for name in _SCRIPTS}
    return [
        {**named(spec, "v1", "ConfigMap", f"{spec.name}-scripts"), "data": scripts},
        {**named(spec, "v1", "ConfigMap", f"{spec.name}-config"), "data": bundle.config_map_data(files)},
    ]


def main_container(pod: Object) -> Object:
    container: Object = pod["containers"][0]
    return container


def slurm_pod(
    spec: ClusterSpec, component: str, values: Value, script: str, keys: Sequence[str], more: Sequence[Mount]
) -> Object:
    """The spec of a pod whose main container runs one of our scripts."""
    items = [{"key": key, "path": key} for key in keys]
    mounts: list[Mount] = [
        ("scripts", {"configMap": {"name": f"{spec.name}-scripts"}}, "/etc/slurmcd/scripts"),
        ("files", {"configMap": {"name": f"{spec.name}-config"}}, "/etc/slurmcd/files"),
        (
            "keys",
            {"secret": {"secretName": layout.keys_name(spec.name), "defaultMode": 0o400, "items": items}},
            "/etc/slurmcd/keys",
        ),
        ("etc", {"emptyDir": {}}, "/etc/slurm"),
        ("run", {"emptyDir": {}}, "/run"),
        ("logs", {"emptyDir": {}}, layout.LOGS),
        *more,
    ]
    container = {
        "name": component,
        "image": image_of(spec, values.get("image"), component),
        "command": ["sh", f"/etc/slurmcd/scripts/{script}"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        **container_settings(spec, values),
    }
    own_mounts = [{"name": f"slurmcd-{name}", "mountPath": path} for name, _, path in mounts]
    container["volumeMounts"] = own_mounts + container.get("volumeMounts", [])
    pod = {"automountServiceAccountToken": False, "enableServiceLinks": False}
    settings = pod_settings(spec, values, compute=component == layout.WORKER)
    security = container.get("securityContext", {})
    if user := security.get("runAsUser"):
        # Without a group of its own on the volumes, it could read no key and save no state.
        settings["securityContext"] = {
            "fsGroup": security.get("runAsGroup", user),
            **settings.get("securityContext", {}),
        }
    return {
        **pod,
        **settings,
        "containers": [container, *settings.get("containers", [])],
        "volumes": [{"name": f"slurmcd-{name}", **source} for name, source, _ in mounts]
        + settings.get("volumes", []),
    }


def slurm_stateful_set(
    spec: ClusterSpec,
    component: str,
    values: Value,
    pod: Object,
    *,
    name: str,
    service: str,
    replicas: int,
    restart_keys: str,
    own_labels: dict[str, str] | None = None,
) -> Object:
    """Kubernetes never replaces its pods: the pass does, when that costs no job."""
    selector = labels.of_component(spec.name, component) | (own_labels or {})
    metadata = pod_metadata(spec, values)
    metadata["labels"] |= selector
    metadata["annotations"] |= {layout.RESTART_KEYS: restart_keys}
    metadata["annotations"][layout.TEMPLATE] = digest([metadata, pod])
    return {
        **named(spec, "apps/v1", "StatefulSet", name, component),
        "spec": {
            "replicas": replicas,
            "serviceName": service,
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": selector},
            "template": {"metadata": metadata, "spec": pod},
        },
    }
