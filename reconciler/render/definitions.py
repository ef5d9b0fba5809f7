"""Layers the `definitions` of `compute.nodes`. This is SUNK's own merge, which is not Helm's."""

import json
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import reduce

from reconciler.findings import Finding, error, warning
from reconciler.render.pods import PROBE_ACTIONS
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import NULL, Value

MAX_DEPTH = 32

# The keys of `compute` that lie beneath every definition.
_SHARED = (
    "affinity",
    "annotations",
    "initialState",
    "initialStateReason",
    "labels",
    "livenessProbe",
    "ports",
    "readinessProbe",
    "securityContext",
    "startupProbe",
    "tolerations",
    "volumeMounts",
    "volumes",
)
_NOT_INHERITED = ("enabled", "definitions", "nodeSelector")


def _whole(element: Value) -> Hashable:
    return json.dumps(element.plain(), sort_keys=True)


def _field(name: str) -> Callable[[Value], Hashable]:
    return lambda element: _whole(element.get(name))


# Lists that add up, each with what makes a later element replace an earlier one. Any other list replaces.
_IDENTITY: dict[str, Callable[[Value], Hashable]] = {
    "containers": _field("name"),
    "env": _field("name"),
    "staticFeatures": _whole,
    "tolerations": _whole,
    "volumeMounts": _field("mountPath"),
    "volumes": _field("name"),
}


class Definitions:
    def __init__(self, spec: ClusterSpec, findings: list[Finding]) -> None:
        compute = spec.values.get("compute")
        self._nodes = compute.get("nodes").entries
        self._shared = Value({key: compute.get(key) for key in _SHARED if not compute.get(key).is_null})
        self._fallback = spec.origin
        self._findings = findings
        # Each definition is resolved once, however many others build on it.
        self._resolved: dict[str, Value] = {}

    def enabled(self) -> list[str]:
        return sorted(name for name, node in self._nodes.items() if node.get("enabled").data is True)

    def resolve(self, name: str) -> Value:
        """`compute`'s shared keys, then the listed layers in order, then the definition's own values."""
        return replace(_layer(self._shared, self._resolve((name,))), origin=self._nodes[name].origin)

    def _resolve(self, path: tuple[str, ...]) -> Value:
        name = path[-1]
        if name not in self._resolved:
            node = self._nodes[name]
            self._report_node_selector(name, node.get("nodeSelector"))
            layers = [
                self._resolve((*path, reference.text))
                for reference in node.get("definitions").elements
                if self._usable(path, reference)
            ]
            own = Value({key: value for key, value in node.entries.items() if key not in _NOT_INHERITED})
            self._resolved[name] = reduce(_layer, [*layers, own], Value({}))
        return self._resolved[name]

    def _usable(self, path: tuple[str, ...], reference: Value) -> bool:
        name, at = reference.text, reference.origin or self._fallback
        if name in path:
            circle = " -> ".join((*path[path.index(name) :], name))
            message = f"Node definitions build on each other in a circle: {circle}."
            finding = error("definition-cycle", at, message, f"Take {name} out of this list.")
        elif len(path) >= MAX_DEPTH:
            message = f"Node definitions are nested more than {MAX_DEPTH} deep."
            finding = error("definitions-too-deep", at, message, "List them side by side under definitions.")
        elif not isinstance(self._nodes.get(name, NULL).data, dict):
            message = (
                f"{name!r} is not under compute.nodes, so it adds nothing to {path[-1]}. "
                "If it is one of SUNK's presets, its contents are not published."
            )
            fix = f"Correct the name, or define compute.nodes.{name} with what you need from it."
            finding = warning("unknown-definition", at, message, fix)
        elif self._nodes[name].get("enabled").data is True:
            message = (
                f"{name} is enabled, so as in SUNK it can't be built on, and adds nothing to {path[-1]}."
            )
            fix = "Move what the two share to a definition that is not enabled, and list that in both."
            finding = warning("enabled-definition-as-layer", at, message, fix)
        else:
            return True
        self._findings.append(finding)
        return False

    def _report_node_selector(self, name: str, selector: Value) -> None:
        if selector.entries:
            message = f"nodeSelector on the node definition {name} is ignored, as it is in SUNK."
            fix = "Select nodes with affinity.nodeAffinity."
            self._findings.append(
                warning("node-selector-ignored", selector.origin or self._fallback, message, fix)
            )


def _layer(below: Value, above: Value) -> Value:
    merged = dict(below.entries)
    for key, value in above.entries.items():
        earlier = merged.get(key, NULL)
        if key in _IDENTITY and isinstance(value.data, list):
            elements = {_IDENTITY[key](element): element for element in earlier.elements + value.elements}
            merged[key] = replace(value, data=list(elements.values()))
        elif key.endswith("Probe"):
            merged[key] = _merge(
                _without_action(earlier) if PROBE_ACTIONS & set(value.entries) else earlier, value
            )
        else:
            merged[key] = _merge(earlier, value)
    return Value(merged)


def _without_action(probe: Value) -> Value:
    """Kubernetes refuses a probe with two actions."""
    return Value({key: value for key, value in probe.entries.items() if key not in PROBE_ACTIONS})


def _merge(below: Value, above: Value) -> Value:
    """Maps merge, and anything else replaces. A null stays, to clear the layers further down too."""
    if not (isinstance(below.data, dict) and isinstance(above.data, dict)):
        return above
    merged = dict(below.data)
    for key, value in above.data.items():
        merge = _merge_terms if key == "nodeSelectorTerms" else _merge
        merged[key] = merge(merged.get(key, NULL), value)
    return replace(above, data=merged)


def _merge_terms(below: Value, above: Value) -> Value:
    """The first terms become one, and the others are dropped. Values of one key and operator are united."""
    if not (below.elements and above.elements):
        return above
    first, second = below.elements[0], above.elements[0]
    expressions: dict[tuple[str, str], Value] = {}
    for expression in first.get("matchExpressions").elements + second.get("matchExpressions").elements:
        identity = expression.get("key").text, expression.get("operator").text
        if identity in expressions and identity[1] in ("In", "NotIn"):
            both = expressions[identity].get("values").elements + expression.get("values").elements
            united = Value(list({value.text: value for value in both}.values()))
            expression = replace(expression, data=expression.entries | {"values": united})
        expressions[identity] = expression
    term = first.entries | second.entries
    if expressions:
        term["matchExpressions"] = Value(list(expressions.values()))
    return replace(above, data=[Value(term, origin=second.origin)])
