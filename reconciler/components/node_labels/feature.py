"""Which labels each node set follows."""

import re
from collections.abc import Sequence

from reconciler.components.feature import Feature
from reconciler.findings import Finding, error
from reconciler.render.node_sets import DYNAMIC_FEATURES, FEATURE, NodeSet
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

_LABEL = re.compile(r"([a-z0-9.-]{1,253}/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)


class NodeLabels(Feature):
    """`details` has, by node set, each label with its prefix."""

    name = DYNAMIC_FEATURES

    @staticmethod
    def asked_by(spec: ClusterSpec) -> Value | None:
        written = (each.get("dynamicFeatures") for each in spec.values.at("compute.nodes").entries.values())
        return next((each for each in written if each.entries), None)

    def __init__(self, spec: ClusterSpec, sets: Sequence[NodeSet], findings: list[Finding]) -> None:
        super().__init__(spec, sets, findings)
        found: list[Finding] = []
        for each in sets:
            prefixes = {}
            for label, value in each.values.get("dynamicFeatures").entries.items():
                at, prefix = value.origin or each.origin, value.get("prefix").text
                if not _LABEL.fullmatch(label):
                    message = f"{label[:80]!r} is not the name of a Kubernetes label."
                    found.append(error("bad-feature", at, message, "Write one like gpu.nvidia.com/class."))
                elif prefix and not FEATURE.fullmatch(prefix):
                    message = f"A Slurm feature can't begin with {prefix[:40]!r}."
                    found.append(error("bad-feature", at, message, "Use letters, digits and _ . : = / + -"))
                else:
                    prefixes[label] = prefix
            if prefixes:
                self.details[each.name] = prefixes
        # Sets that share a layer share its faults.
        findings += dict.fromkeys(found)
