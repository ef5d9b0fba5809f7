"""`syncer.config` and `scheduler.config` now have a schema, which the API server enforces."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from reconciler.findings import Finding, error, warning
from reconciler.spec.keys import VALUES
from reconciler.spec.layers import read_layers
from reconciler.spec.legacy import translate
from reconciler.spec.shapes import Shape
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.v8_2.durations import seconds_in

ID = "config-schema"
_TYPES = {
    "map": (dict, "a map"),
    "bool": (bool, "true or false"),
    "int": (int, "a whole number"),
    "string": (str, "a string"),
}
_DURATION_KEY = re.compile(r"(?:[iI]nterval|Delay|Timeout|Offset|RateLimit)$")
_AT_LEAST_ONE = ("poolSize", "maxConcurrentReconciles")
_PREEMPTION = "syncer.config.syncer.nodesetUpdateJobPreemption"
_KEY_OF_METHOD = {"partition": "partitions", "qos": "qos", "time": "timeLimit"}


def rule(crossing: Crossing) -> Iterator[Finding]:
    spec = crossing.after
    # Read again, since loading turns a number into text where text belongs, and the API server does not.
    typed, _ = read_layers(
        crossing.repository.tree, [(path, None) for path in spec.values_files], spec.target
    )
    moved = translate(typed, spec.values_files, spec.sunk)
    for component in ("syncer", "scheduler"):
        shape, path = VALUES.keys[component].keys["config"], f"{component}.config"
        yield from _check(crossing, moved.at(path), shape, path)
        version = typed.at(f"{path}.slurm.protocolVersion")
        if not crossing.today.sunk_version.old_layout and not version.is_null:
            yield _dropped(
                crossing, version, f"{path}.slurm.protocolVersion", "slurmCluster.spec.protocolVersion"
            )
    yield from _preemption(crossing, moved.at(_PREEMPTION))


def _check(crossing: Crossing, value: Value, shape: Shape, path: str) -> Iterator[Finding]:
    if value.is_null:
        return
    if problem := _problem(value, shape, path):
        message = f"Kubernetes will refuse the upgrade over {path}: {problem[0]}."
        yield error(ID, crossing.at(value), message, problem[1])
        return
    for key, each in value.entries.items():
        if below := shape.below(key):
            yield from _check(crossing, each, below, f"{path}.{key}")
        elif not each.is_null:
            close = get_close_matches(key[:80], shape.keys, n=1)
            yield _dropped(crossing, each, f"{path}.{key[:80]}", close[0] if close else "")


def _dropped(crossing: Crossing, value: Value, path: str, meant: str) -> Finding:
    message = f"SUNK 8.2 does not know {path}, so Kubernetes drops it and the default applies."
    return warning(ID, crossing.at(value), message, f"Did you mean {meant}?" if meant else "Remove it.")


def _problem(value: Value, shape: Shape, path: str) -> tuple[str, str] | None:
    key = path.rpartition(".")[2]
    wanted, described = _TYPES[shape.kind]
    is_duration = wanted is str and ".gpuTypes." not in path and _DURATION_KEY.search(key)
    if type(value.data) is not wanted:
        is_quoted = isinstance(value.data, str) and re.fullmatch(r"true|false|[0-9]+", value.text)
        fix = "Remove the quotes." if is_quoted else f"Write {described}."
        found = "a string" if isinstance(value.data, str) else value.text[:40] or "a list or map"
        return f"it must be {described}, and is {found}", "Write it like 30s." if is_duration else fix
    if is_duration and ((seconds := seconds_in(value.text)) is None or seconds < 0):
        fault = "not a duration" if seconds is None else "a negative duration"
        return f"{value.text[:40]!r} is {fault}", "Write it like 30s or 1m30s."
    if key == "timeLimit" and value.text.startswith("-"):
        return f"{value.text[:40]!r} is a negative duration", "Write a limit of 0 or more."
    if key in _AT_LEAST_ONE and isinstance(value.data, int) and value.data < 1:
        return f"{value.text} is below 1", "Write 1 or more, or remove it for the default."
    if path == f"{_PREEMPTION}.method" and value.text not in _KEY_OF_METHOD:
        fault = f"{value.text[:40]!r} is not a method, and it is checked even while preemption is off"
        return fault, "Write partition, qos or time, or remove it."
    return None


def _preemption(crossing: Crossing, section: Value) -> Iterator[Finding]:
    """Each method needs its own key, and allows no other's."""
    method = section.get("method")
    if section.get("enabled").data is not True or not (own := _KEY_OF_METHOD.get(method.text)):
        return
    if section.get(own).data in (None, ""):
        message = f"The preemption method {method.text} needs {own}, so the upgrade will be refused."
        yield error(ID, crossing.at(method), message, f"Set {own}, as a string.")
    for key in _KEY_OF_METHOD.values():
        if key != own and section.get(key).text:
            message = (
                f"The preemption method {method.text} does not allow {key}, so the upgrade will be refused."
            )
            yield error(ID, crossing.at(section.get(key)), message, "Remove it, or change the method.")
