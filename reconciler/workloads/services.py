"""The Service that a `service:` section describes."""

from reconciler.render import labels
from reconciler.render.pods import api_value
from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.workloads.objects import named

# Kubernetes refuses each of these on any other type, and SUNK's defaults set some.
_KEYS_BY_TYPE = {
    "ClusterIP": ("clusterIP",),
    "NodePort": ("clusterIP", "externalTrafficPolicy"),
    "LoadBalancer": ("clusterIP", "externalTrafficPolicy", "loadBalancerClass"),
    "ExternalName": ("externalName",),
}


def exposed(
    spec: ClusterSpec, stateful_set: Object, values: Value, port_name: str, port: int
) -> list[Object]:
    """Empty if it is turned off."""
    if values.get("enabled").data is False:
        return []
    kind, selector = values.get("type").text or "ClusterIP", stateful_set["spec"]["selector"]["matchLabels"]
    settings = {key: text for key in _KEYS_BY_TYPE.get(kind, ()) if (text := values.get(key).text)}
    if kind != "ClusterIP" and settings.get("clusterIP") == "None":
        del settings["clusterIP"]
    service = named(spec, "v1", "Service", stateful_set["metadata"]["name"], selector[labels.NAME])
    metadata = service["metadata"]
    metadata["labels"] = (api_value(values.get("labels"), "labels") or {}) | metadata["labels"]
    if annotations := api_value(values.get("annotations"), "annotations"):
        metadata["annotations"] = annotations
    ports = [{"name": port_name, "port": port}, *(api_value(values.get("additionalPorts")) or [])]
    return [{**service, "spec": {"type": kind, **settings, "selector": selector, "ports": ports}}]
