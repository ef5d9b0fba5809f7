"""An `ssh` or `cacheDropper` section with no `enabled` now means on, and the sidecar's resources apply."""

import json
from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.render.pods import api_value
from reconciler.spec.defaults import defaults
from reconciler.spec.value import Value
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result, ValueEdit

ID = "empty-section-enables"
_FEATURES = {
    "ssh": ("sshd on compute nodes", "Users will be able to ssh to workers.", ""),
    "cacheDropper": (
        "the cache-dropper sidecar",
        "Jobs will be able to empty their machine's page cache.",
        " That also removes a sidecar that is already running.",
    ),
}


def rule(crossing: Crossing) -> Iterator[Result]:
    for key, (feature, effect, also) in _FEATURES.items():
        section = crossing.given(f"compute.{key}")
        if section.origin and section.get("enabled").is_null:
            has_resources = bool(section.get("resources").entries)
            state = "sets only resources" if has_resources else "is empty"
            message = f"compute.{key} {state}, which now turns {feature} on"
            message += ", with those resources." if has_resources else "."
            message += f" {effect}"
            yield Advice(
                warning(ID, crossing.at(section), message, f"Set enabled: false to keep it off.{also}"),
                ValueEdit(("compute", key, "enabled"), Value.of(False)),
            )
            yield Difference("Pods", feature, "off", "on")
    if crossing.given("compute.cacheDropper.enabled").data is True:
        yield from _resources(crossing)


def _resources(crossing: Crossing) -> Iterator[Result]:
    path = "compute.cacheDropper.resources"
    before, after = (
        json.dumps(api_value(values.at(path)), sort_keys=True)
        for values in (defaults(crossing.before.sunk), crossing.after.values)
    )
    if crossing.given(path).entries and before != after:
        message = f"{path} was ignored, and now applies to the sidecar in every compute pod."
        message += " A worker whose machine lacks the room stays Pending, and takes no jobs."
        yield Advice(
            warning(ID, crossing.at(crossing.given(path)), message, "Remove it, unless nodes have the room."),
            ValueEdit(tuple(path.split(".")), None),
        )
        yield Difference("Pods", "cache-dropper resources", before, after)
