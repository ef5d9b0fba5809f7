"""The parts of a pod and of its main container that a component's values decide, as plain dicts.

Every result is fresh, so a target may add its own parts to it.
"""

from typing import Any

from reconciler.findings import Finding, warning
from reconciler.render.quantity import amount_of, quantity_text
from reconciler.render.stock import user_set
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import NULL, Value

Plain = dict[str, Any]

_POD_KEYS = (
    "automountServiceAccountToken",
    "containers",
    "dnsConfig",
    "dnsPolicy",
    "hostAliases",
    "nodeSelector",
    "runtimeClassName",
    "serviceAccountName",
    "terminationGracePeriodSeconds",
    "topologySpreadConstraints",
)
PROBES = ("livenessProbe", "readinessProbe", "startupProbe")
_ALWAYS_APPLIED = ("privileged", "runAsUser", "runAsGroup", "runAsNonRoot", "capabilities")
PROBE_ACTIONS = {"exec", "grpc", "httpGet", "tcpSocket"}
# Below these keys the API takes only strings, where YAML makes numbers and booleans of `1` and `on`.
_TEXT_KEYS = {
    "annotations",
    "args",
    "claimName",
    "command",
    "key",
    "labels",
    "matchLabels",
    "name",
    "nodeSelector",
    "secretName",
    "subPath",
    "value",
    "values",
    "volumeAttributes",
}
_QUANTITY_KEYS = {"limits", "requests", "sizeLimit"}


def pod_metadata(spec: ClusterSpec, component: Value) -> Plain:
    """`labels` and `annotations`, both always there: the cluster's, then the component's."""
    cluster = spec.values.at("slurmCluster.spec")
    return {
        key: api_value(Value(cluster.get(key).entries | component.get(key).entries), key)
        for key in ("labels", "annotations")
    }


def pod_settings(spec: ClusterSpec, component: Value, *, compute: bool = False) -> Plain:
    """Keys of a pod's spec. `containers` holds only the user's extra ones.

    `slurmCluster.spec` places the control plane, so its affinity, tolerations and priority class don't reach
    `compute` pods.
    """
    cluster = user_set(spec.values.at("slurmCluster.spec"))
    placed = NULL if compute else cluster
    own = user_set(component)
    settings: Plain = {key: api_value(component.get(key), key) for key in _POD_KEYS} | {
        "affinity": api_value(own.get("affinity")) or api_value(placed.get("affinity")),
        "tolerations": _united(placed.get("tolerations"), component.get("tolerations")),
        "priorityClassName": (own if "priorityClassName" in own.entries else placed)
        .get("priorityClassName")
        .text,
        "imagePullSecrets": [
            {"name": secret.get("name").text or secret.text}
            for secret in cluster.get("imagePullSecrets").elements
        ],
        "securityContext": api_value(own.get("podSecurityContext")),
        "volumes": _overridden("name", [volume for volume, _ in _storage(spec)], component.get("volumes")),
    }
    if searches := [search.text for search in cluster.at("dnsConfig.additionalSearches").elements]:
        first = [search.text for search in component.at("dnsConfig.searches").elements]
        dns = settings["dnsConfig"] or {}
        # SUNK lists namespaces here.
        domains = [each if "." in each else f"{each}.svc.{spec.domain}" for each in searches]
        settings["dnsConfig"] = dns | {"searches": [*first, *domains]}
    return _filled(settings)


def container_settings(spec: ClusterSpec, component: Value) -> Plain:
    """Keys of the main container, but for its name, image and command."""
    context = component.get("securityContext").entries
    # SUNK's uid 401 fits only some images, so the pod starts as root and Slurm drops to its own user.
    context = {key: value for key, value in context.items() if value.origin or not key.startswith("runAs")}
    ignored = {id(value) for value in ignored_security_fields(spec).values()}
    context = {key: value for key, value in context.items() if id(value) not in ignored}
    cluster_policy = spec.values.at("slurmCluster.spec.imagePullPolicy")
    probes = {key: api_value(component.get(key)) or {} for key in PROBES}
    return _filled(
        {
            "imagePullPolicy": component.at("image.pullPolicy").text or cluster_policy.text,
            "resources": resources_of(component.get("resources")),
            "env": api_value(component.get("env")),
            "ports": api_value(component.get("ports")),
            "volumeMounts": _overridden(
                "mountPath", [mount for _, mount in _storage(spec)], component.get("volumeMounts")
            ),
            "securityContext": api_value(Value(context)),
            **{key: _one_action(component.get(key), probe) for key, probe in probes.items()},
        }
    )


def ignored_security_fields(spec: ClusterSpec) -> dict[tuple[str, str], Value]:
    """By component and field. Before 8.2, SUNK applies only five fields of these components' contexts."""
    return {
        (owner, field): value
        for owner in (() if spec.sunk_version.whole_security_context else ("controller", "compute", "munge"))
        for field, value in spec.values.get(owner, "securityContext").entries.items()
        if field not in _ALWAYS_APPLIED and value.data not in ("", {})
    }


def ignored_field_findings(spec: ClusterSpec) -> list[Finding]:
    return [
        warning(
            "no-effect",
            value.origin or spec.origin,
            f"{owner}.securityContext.{field} is ignored under the rules of SUNK {spec.sunk}.",
            'Set `sunk: "8.2"` in cluster.yaml to apply it, or remove it.',
        )
        for (owner, field), value in ignored_security_fields(spec).items()
    ]


def resources_of(resources: Value) -> Plain:
    """Kubernetes refuses a request above its limit, so where one of the two is a default, it gives way."""
    requests, limits = dict(resources.get("requests").entries), dict(resources.get("limits").entries)
    for name in requests.keys() & limits.keys():
        request, limit = amount_of(requests[name]), amount_of(limits[name])
        if request is not None and limit is not None and request > limit:
            if requests[name].origin is None:
                requests[name] = limits[name]
            elif limits[name].origin is None:
                limits[name] = requests[name]
    return _filled(
        api_value(Value(resources.entries | {"requests": Value(requests), "limits": Value(limits)}))
    )


def api_value(value: Value, key: str = "") -> Any:
    """A value as the API takes it below `key`: no nulls, no 1.0 for 1, and text where text is due."""
    if isinstance(value.data, dict):
        # The keys of a map of texts, such as labels, are the user's own words and say nothing of the type.
        flat = key in _TEXT_KEYS or key in _QUANTITY_KEYS
        return {
            name: api_value(part, key if flat else name)
            for name, part in value.data.items()
            if not part.is_null
        }
    if isinstance(value.data, list):
        return [api_value(part, key) for part in value.data if not part.is_null]
    if value.is_null:
        return None
    if key in _QUANTITY_KEYS:
        return quantity_text(value)
    if key in _TEXT_KEYS:
        return value.text
    return int(value.data) if isinstance(value.data, float) and value.data.is_integer() else value.data


def _one_action(given: Value, probe: Plain) -> Plain:
    """Helm merges the user's action into the default probe, and Kubernetes takes exactly one."""
    actions = [action for action in PROBE_ACTIONS if action in probe]
    chosen = [action for action in actions if user_set(given.get(action)).data] or actions
    return (
        {key: value for key, value in probe.items() if key in chosen or key not in actions} if chosen else {}
    )


def _storage(spec: ClusterSpec) -> list[tuple[Plain, Plain]]:
    """The volume and the mount for each claim in `storage`."""
    pairs = []
    for entry in spec.values.get("storage").elements:
        name, path = entry.get("name").text, entry.get("mountPath").text
        volume = {"name": name, "persistentVolumeClaim": {"claimName": entry.get("claimName").text or name}}
        options = {key: api_value(entry.get(key), key) for key in ("readOnly", "subPath")}
        pairs.append((volume, {"name": name, "mountPath": path, **_filled(options)}))
    return pairs


def _overridden(key: str, below: list[Plain], above: Value) -> list[Plain]:
    own = [api_value(element) for element in above.elements if element.entries]
    return list({str(element.get(key)): element for element in below + own}.values())


def _united(first: Value, second: Value) -> list[Any]:
    both = api_value(Value(first.elements + second.elements))
    return list({repr(element): element for element in both}.values())


def _filled(settings: Plain) -> Plain:
    return {key: value for key, value in settings.items() if value not in (None, "", [], {})}
