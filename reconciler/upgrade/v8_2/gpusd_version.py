"""GPU Straggler Detection defaults to 1.1.0, which opens one more port."""

import re
from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.defaults import defaults
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, ValueEdit

_VERSION = "compute.gpusd.version"


def rule(crossing: Crossing) -> Iterator[Result]:
    yield Difference("Ports", "slurmd, for gpusd", _ports(crossing.today), _ports(crossing.after))
    # If it is off today, the rule for 8.0 says that it turns on.
    if not _is_enabled(crossing.today) or crossing.given(_VERSION).text:
        return
    section = crossing.given("compute.gpusd")
    at = crossing.at(section.get("enabled"), section)
    enabled = "enabled by default" if section.get("enabled").is_null else "enabled"
    message = (
        f"GPU Straggler Detection is {enabled} and has no version, so it goes to 1.1.0, and slurmd opens TCP "
        "port 10500 beside 10400-10407. A job that listens on that port may find it taken."
    )
    yield Advice(
        warning("gpusd-version", at, message, f"Allow the port, or set {_VERSION}: 1.0.0."),
        ValueEdit.of(_VERSION, defaults(crossing.today.sunk).at(_VERSION)),
    )


def _is_enabled(spec: ClusterSpec) -> bool:
    enabled = spec.given.at("compute.gpusd.enabled")
    return (defaults(spec.sunk).at("compute.gpusd.enabled") if enabled.is_null else enabled).data is True


def _ports(spec: ClusterSpec) -> str:
    if not _is_enabled(spec):
        return "none"
    version = spec.given.at(_VERSION).text or defaults(spec.sunk).at(_VERSION).text
    return "10400-10407" if re.match(r"v?(0\.|1\.0\b|1$)", version) else "10400-10407, 10500"
