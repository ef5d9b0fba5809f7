"""Features that an earlier slurmcd passed over, and that would replace pods.

Upgrading slurmcd restarts no pod. So such a feature stays off until a commit changes its values, or replaces
those pods anyway.
"""

from collections.abc import Collection
from dataclasses import replace

from reconciler.components.features import FEATURES
from reconciler.digest import digest
from reconciler.findings import warning
from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.entries import as_typed
from reconciler.targets.native.render import render
from reconciler.workloads.stateful_sets import template_of

# In a release's details: a digest of each dormant feature's values. One of an earlier slurmcd lacks the key.
_KEY = "dormant"


def without_dormant(spec: ClusterSpec, rendered: Rendered, running: Rendered | None) -> Rendered:
    asked = {each.name: value for each in FEATURES if (value := each.asked_by(spec)) is not None}
    now = {name: digest(as_typed(value)) for name, value in asked.items()}
    before = running.details.get(_KEY, now) if running else {}
    idle = [name for name in now if before.get(name) == now[name]]
    dormant = _costly(spec, rendered, running, idle) if running and idle else []
    if dormant:
        rendered = render(spec, dormant)
    notes = [
        warning(
            "feature-dormant",
            asked[name].origin or spec.origin,
            "An earlier slurmcd passed over this, and it stays off, since turning it on replaces pods.",
            "Change any of its values to turn it on. A commit that replaces those pods anyway does so too.",
        )
        for name in dormant
    ]
    details = rendered.details | {_KEY: {name: now[name] for name in dormant}}
    return replace(rendered, details=details, findings=[*rendered.findings, *notes])


def _costly(spec: ClusterSpec, rendered: Rendered, running: Rendered, idle: Collection[str]) -> list[str]:
    """Those of `idle` that alone would change a pod that otherwise stays."""
    live = _templates(running)
    if _templates(rendered) == live:
        return []
    staying = _templates(render(spec, idle)) & live
    return [name for name in idle if not staying <= _templates(render(spec, {*idle} - {name}))]


def _templates(rendered: Rendered) -> set[tuple[str, str]]:
    sets = (each for each in rendered.objects if each["kind"] == "StatefulSet")
    return {(each["metadata"]["name"], template_of(each)) for each in sets}
