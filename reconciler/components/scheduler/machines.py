"""Whether a Kubernetes Node can take a Pod. Slurm knows none of this, and kubelet would fail the Pod."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any

from reconciler.components.scheduler.pods import Amounts, Needs, added, amounts_in, requests_of
from reconciler.kube.ref import Object
from reconciler.render.quantity import MEBIBYTE

GPU = "nvidia.com/gpu"
_GPU_CLASS = "gpu.nvidia.com/class"
# Kubernetes sets these for a while, as on a Node that is cordoned or short of disk.
_PASSING = "node.kubernetes.io/"


@dataclass(frozen=True, kw_only=True)
class Machine:
    name: str
    labels: Mapping[str, str]
    taints: list[Object]
    allocatable: Amounts


def read_machine(node: Object) -> Machine:
    return Machine(
        name=node["metadata"]["name"],
        labels=node["metadata"].get("labels", {}),
        taints=[each for each in node["spec"].get("taints", []) if each["effect"] != "PreferNoSchedule"],
        allocatable=amounts_in(node.get("status", {}).get("allocatable", {})),
    )


def taken_by(pod: Object) -> Amounts:
    if pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
        return {}
    return added(requests_of(pod["spec"]), {"pods": Fraction(1)})


@lru_cache(256)
def _placement(text: str) -> Any:
    return json.loads(text)


def obstacle(needs: Needs, machine: Machine, taken: Amounts, *, for_good: bool = False) -> str:
    """It finishes "Node NAME ...", and is empty if there is none. `for_good` passes over what won't last."""
    selector, terms, tolerations = _placement(needs.placement)
    for key, value in selector.items():
        if machine.labels.get(key) != value:
            return f"lacks the label {key}={value} of the Pod's nodeSelector"
    if terms and not any(_matches(term, machine) for term in terms):
        return "does not match the Pod's required node affinity"
    for taint in machine.taints:
        is_excused = for_good and taint["key"].startswith(_PASSING)
        if not (is_excused or any(_tolerates(each, taint) for each in tolerations)):
            return f"has the taint {taint['key']}, which the Pod does not tolerate"
    for name, amount in needs.room.items():
        if amount > (left := machine.allocatable.get(name, 0) - taken.get(name, Fraction(0))):
            others = "its workers" if for_good else "the pods there"
            wanted = _shown(name, amount)
            return f"lacks {name}: {others} leave {_shown(name, left)}, and the Pod requests {wanted}"
    return ""


def gpu_class(needs: Needs) -> str:
    """The one that the Pod insists on, if any."""
    selector, terms, _ = _placement(needs.placement)
    named = {
        value
        for term in terms
        for each in term.get("matchExpressions", [])
        if (each["key"], each["operator"]) == (_GPU_CLASS, "In")
        for value in each["values"]
    }
    return str(selector.get(_GPU_CLASS) or (named.pop() if len(named) == 1 else ""))


def _shown(name: str, amount: Fraction) -> str:
    amount = max(amount, Fraction(0))
    is_bytes = name in ("memory", "ephemeral-storage") or name.startswith("hugepages-")
    return f"{amount // MEBIBYTE}Mi" if is_bytes else f"{float(amount):g}"


def _matches(term: Object, machine: Machine) -> bool:
    tests = [_holds(each, machine.labels) for each in term.get("matchExpressions", [])]
    tests += [_holds(each, {"metadata.name": machine.name}) for each in term.get("matchFields", [])]
    return bool(tests) and all(tests)


def _holds(test: Object, labels: Mapping[str, str]) -> bool:
    value, values, operator = labels.get(test["key"]), test.get("values", []), str(test["operator"])
    if operator in ("In", "NotIn"):
        return (value in values) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    if value is None or not all(re.fullmatch(r"[+-]?[0-9]{1,18}", each) for each in (value, *values)):
        return False
    return int(value) > int(values[0]) if operator == "Gt" else int(value) < int(values[0])


def _tolerates(toleration: Object, taint: Object) -> bool:
    return all(toleration.get(part, "") in ("", taint[part]) for part in ("key", "effect")) and (
        toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")
    )
