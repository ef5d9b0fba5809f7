"""What the objects of every component have in common."""

from collections.abc import Sequence

from reconciler.digest import digest
from reconciler.render import labels
from reconciler.render.pods import api_value, container_settings, pod_metadata, pod_settings
from reconciler.render.rendered import Object
from reconciler.render.stock import image_of, user_set
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads import bundle, layout

# A volume's name without "slurmcd-", its source, and where the main container mounts it.
Mount = tuple[str, Object, str]


def named(spec: ClusterSpec, api_version: str, kind: str, name: str, component: str | None = None) -> Object:
    ours = labels.of_component(spec.name, component) if component else {labels.CLUSTER: spec.name}
    every = {**pod_metadata(spec, Value())["labels"], **ours, "app.kubernetes.io/managed-by": "slurmcd"}
    metadata = {"name": name, "namespace": spec.namespace, "labels": every}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def state_volume(spec: ClusterSpec) -> Object:
    return claim(spec, layout.CONTROLLER, f"{spec.name}-state", spec.values.at("controller.stateVolume"))


def config_maps(spec: ClusterSpec, files: SlurmFiles) -> list[Object]:
    """The scripts are no part of a pod's template, so that upgrading slurmcd restarts nothing."""
    scripts = {name: bundle.script(name) for name in bundle.script_names()}
    return [
        {**named(spec, "v1", "ConfigMap", f"{spec.name}-scripts"), "data": scripts},
        {**named(spec, "v1", "ConfigMap", f"{spec.name}-config"), "data": bundle.config_map_data(files)},
    ]


def claim(spec: ClusterSpec, component: str, name: str, values: Value) -> Object:
    """A claim of its own, since one from a StatefulSet's template could never be resized."""
    storage_class = user_set(values).get("storageClassName").text
    return {
        **named(spec, "v1", "PersistentVolumeClaim", name, component),
        "spec": {
            "accessModes": api_value(values.get("accessModes")) or ["ReadWriteOnce"],
            "resources": {"requests": {"storage": values.get("size").text}},
            **({"storageClassName": storage_class} if storage_class else {}),
        },
    }


def cluster_service(spec: ClusterSpec, component: str, name: str, port: int) -> Object:
    return {
        **named(spec, "v1", "Service", name, component),
        "spec": {
            "selector": labels.of_component(spec.name, component),
            "ports": [{"name": component, "port": port}],
            # Slurm's daemons retry by themselves, and should not also wait for a probe.
            "publishNotReadyAddresses": True,
        },
    }


def main_container(pod: Object) -> Object:
    container: Object = pod["containers"][0]
    return container


def add_env(pod: Object, **variables: str) -> None:
    """Those that are not empty, ahead of the user's own."""
    # Kubernetes would expand $(NAME).
    ours = [{"name": name, "value": text.replace("$", "$$")} for name, text in variables.items() if text]
    main_container(pod)["env"] = ours + main_container(pod).get("env", [])


def await_boot(pod: Object, action: Object | None = None) -> None:
    """The pod is ready once its script says so. Unlike a readiness probe, this costs nothing afterwards."""
    action = action or {"exec": {"command": ["sh", "-c", f"test -e {layout.RUN}/booted"]}}
    # A day, since a database's conversion must not be cut short.
    probe = {**action, "periodSeconds": 1, "timeoutSeconds": 15, "failureThreshold": 86400}
    main_container(pod).setdefault("startupProbe", probe)


def search_workers(spec: ClusterSpec, pod: Object) -> None:
    """So that the names in SLURM_JOB_NODELIST resolve."""
    dns = pod.setdefault("dnsConfig", {})
    domain = f"{layout.nodes_name(spec.name)}.{spec.namespace}.svc.{spec.domain}"
    dns["searches"] = [domain, *dns.get("searches", [])]


def scripts_mount(spec: ClusterSpec) -> Mount:
    return "scripts", {"configMap": {"name": f"{spec.name}-scripts"}}, "/etc/slurmcd/scripts"


def with_mounts(pod: Object, mounts: Sequence[Mount]) -> Object:
    container = main_container(pod)
    own_mounts = [{"name": f"slurmcd-{name}", "mountPath": path} for name, _, path in mounts]
    container["volumeMounts"] = own_mounts + container.get("volumeMounts", [])
    volumes = [{"name": f"slurmcd-{name}", **source} for name, source, _ in mounts]
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        **pod,
        "volumes": volumes + pod.get("volumes", []),
    }


def _keys_mount(spec: ClusterSpec, keys: Sequence[str]) -> Mount:
    ours, theirs = layout.keys_name(spec.name), spec.values.at("jwt.existingSecret").text
    items: dict[str, list[Object]] = {}
    for key in keys:
        items.setdefault(theirs if theirs and key == "jwt.key" else ours, []).append(
            {"key": key, "path": key}
        )
    source: Object = {"secret": {"secretName": ours, "defaultMode": 0o400, "items": items[ours]}}
    if len(items) > 1:
        secrets = [{"secret": {"name": name, "items": some}} for name, some in items.items()]
        source = {"projected": {"defaultMode": 0o400, "sources": secrets}}
    return "keys", source, "/etc/slurmcd/keys"


def slurm_pod(
    spec: ClusterSpec, component: str, values: Value, script: str, keys: Sequence[str], more: Sequence[Mount]
) -> Object:
    """The spec of a pod whose main container runs one of our scripts."""
    mounts: list[Mount] = [
        scripts_mount(spec),
        ("files", {"configMap": {"name": f"{spec.name}-config"}}, "/etc/slurmcd/files"),
        *([_keys_mount(spec, keys)] if keys else []),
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
    settings = pod_settings(spec, values, compute=component == layout.WORKER)
    security = container.get("securityContext", {})
    if user := security.get("runAsUser"):
        # Without a group of its own on the volumes, it could read no key and save no state.
        settings["securityContext"] = {
            "fsGroup": security.get("runAsGroup", user),
            **settings.get("securityContext", {}),
        }
    return with_mounts({**settings, "containers": [container, *settings.get("containers", [])]}, mounts)


def slurm_stateful_set(
    spec: ClusterSpec,
    component: str,
    values: Value,
    pod: Object,
    *,
    name: str,
    service: str,
    replicas: int,
    restart_keys: str = "",
    own_labels: dict[str, str] | None = None,
) -> Object:
    """Kubernetes never replaces its pods: the pass does, when that costs no job."""
    selector = labels.of_component(spec.name, component) | (own_labels or {})
    metadata = pod_metadata(spec, values)
    metadata["labels"] |= selector
    metadata["annotations"] |= {layout.RESTART_KEYS: restart_keys}
    return {
        **named(spec, "apps/v1", "StatefulSet", name, component),
        "spec": {
            "replicas": replicas,
            "serviceName": service,
            "podManagementPolicy": "Parallel",
            "updateStrategy": {"type": "OnDelete"},
            "selector": {"matchLabels": selector},
            "template": stamp({"metadata": metadata, "spec": pod}),
        },
    }


def stamp(template: Object) -> Object:
    """Notes the digest by which an outdated pod is known."""
    annotations = template["metadata"]["annotations"]
    annotations.pop(layout.TEMPLATE, None)
    annotations[layout.TEMPLATE] = digest([template["metadata"], template["spec"]])
    return template
