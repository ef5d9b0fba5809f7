"""Reads `syncer.config.syncer.nodesetUpdateJobPreemption`. It changes no file and no pod."""

import re
from collections.abc import Sequence

from reconciler.components.feature import Feature
from reconciler.components.requeue.policy import matches
from reconciler.findings import Finding, error, warning
from reconciler.render.node_sets import NodeSet
from reconciler.slurm.conf import Effective
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.policy import duration, seconds_in
from reconciler.spec.value import Value

_SECTION = "syncer.config.syncer.nodesetUpdateJobPreemption"
_KEY_OF_METHOD = {"partition": "partitions", "qos": "qos", "time": "timeLimit"}
_MOST_CHARACTERS = 1000
# But for the one in a count such as {1,3}.
_COMMA = re.compile(r",(?![0-9]*\})")


class Requeue(Feature):
    name = "requeue"

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        enabled = spec.given.at(_SECTION).get("enabled")
        return enabled if enabled.data is True else None

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        self._section = section = spec.values.at(_SECTION)
        method = section.get("method")
        self.details = {"method": method.text, "patterns": [], "seconds": 0, "effect": ""}
        if (key := _KEY_OF_METHOD.get(method.text)) is None:
            message = f"{method.text[:40]!r} is not a method." if method.text else "The method is missing."
            self._refuse(method, message, "Write method: partition, qos or time.")
            return
        for other in _KEY_OF_METHOD.values():
            if other != key and section.get(other).text:
                message = f"The method {method.text} does not allow {other}."
                self._refuse(section.get(other), message, "Remove it, or change the method.")
        if not section.get(key).text:
            self._refuse(method, f"The method {method.text} needs {key}.", f"Set {key}.")
        elif method.text == "time":
            self._read_limit(section.get(key))
        else:
            self._read_patterns(section.get(key), "QoS" if key == "qos" else "partition")

    def finish(self, files: SlurmFiles, view: Effective) -> None:
        for pattern in self.details["patterns"] if self.details["method"] == "partition" else []:
            if not any(matches(pattern, name) for name in view.partitions):
                at = self._section.get("partitions").origin or self.spec.origin
                message = f"{pattern[:40]!r} matches no partition, so it has no job requeued."
                self.findings.append(warning("no-effect", at, message, "It must match a whole name."))

    def _read_limit(self, value: Value) -> None:
        seconds = int(value.text) if re.fullmatch("[0-9]{1,9}", value.text) else seconds_in(value.text)
        if seconds is None:
            message = f"timeLimit can't be {value.text[:40]!r}."
            self._refuse(
                value, message, 'Write a number of seconds, such as "3600", or a time such as 1h30m.'
            )
        else:
            effect = f"jobs that still run {duration(seconds)} after a drain are requeued"
            self.details |= {"seconds": seconds, "effect": effect}

    def _read_patterns(self, value: Value, noun: str) -> None:
        if len(value.text) > _MOST_CHARACTERS:
            self._refuse(value, f"This list is over {_MOST_CHARACTERS} characters long.", "Shorten it.")
            return
        for pattern in (each.strip() for each in _COMMA.split(value.text)):
            try:
                if not pattern:
                    raise ValueError("it is empty")
                matches(pattern, "")
                self.details["patterns"].append(pattern)
            except ValueError as why:
                message = f"{pattern[:40]!r} is not a regular expression: {str(why)[:80]}."
                self._refuse(
                    value, message, "Write names or RE2 expressions with commas between, like low,spot-.*"
                )
        self.details["effect"] = f"jobs of {noun} {' '.join(value.text.split())[:80]} are requeued"

    def _refuse(self, value: Value, message: str, fix: str) -> None:
        at = value.origin or self._section.get("enabled").origin or self.spec.origin
        self.findings.append(error("bad-requeue-policy", at, message, fix))
