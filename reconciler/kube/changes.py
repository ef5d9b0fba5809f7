"""What applying an object would change, as the API server itself says, and then applying it."""

from collections.abc import Iterator
from typing import Any

from reconciler.digest import digest
from reconciler.kube.client import FIELD_MANAGER, Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import BY_HAND, GITOPS_TOOLS, Write

# By object: what we wanted and the live resourceVersion, when the two were last seen to agree.
Agreed = dict[tuple[str, str, str, str], tuple[str, str]]


def plan(kube: Kube, wanted: Object, live: Object | None, agreed: Agreed) -> Write:
    """Compares `live` with the dry run's answer, never with `wanted`, which lacks the server's defaults."""
    identity = Ref.of(wanted).identity
    seen = (digest(wanted), live["metadata"]["resourceVersion"] if live else "")
    if agreed.get(identity) == seen:
        return Write("unchanged", wanted, live)
    answer = kube.apply(wanted, dry_run=True)
    if live is None:
        return Write("created", wanted, None)
    fields = tuple(_differences(_content(live), _content(answer), ""))
    if not fields and _by_hand(live):
        fields = (BY_HAND,)
    if fields:
        return Write("configured", wanted, live, fields)
    agreed[identity] = seen
    return Write("unchanged", wanted, live)


def plan_creation(kube: Kube, wanted: Object) -> Write | None:
    """By the dry run alone. None if the object is there or is refused, which `plan` then looks into."""
    try:
        answer = kube.apply(wanted, dry_run=True)
    except ApiError as error:
        if error.is_unanswered:
            raise
        return None
    # Only a stored object has a version.
    return None if "resourceVersion" in answer["metadata"] else Write("created", wanted, None)


def apply(kube: Kube, write: Write, agreed: Agreed) -> None:
    if not write.is_needed:
        return
    if write.live is not None and _by_hand(write.live):
        _take_over(kube, write.live)
    written = kube.apply(write.wanted)
    agreed[write.ref.identity] = (digest(write.wanted), written["metadata"]["resourceVersion"])


def _content(found: Object) -> Object:
    metadata = {key: found["metadata"].get(key, {}) for key in ("labels", "annotations")}
    return {**found, "metadata": metadata, "status": None}


def _differences(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"{path}: {old} -> {new}" if isinstance(old, int) and isinstance(new, int) else path


def _by_hand(live: Object) -> list[Object]:
    # A claim's spec is fixed once it is made, so the volume or the class that someone gave it must stay.
    if live["kind"] == "PersistentVolumeClaim":
        return []
    managers = live["metadata"].get("managedFields", [])
    tools = ("kubectl", "helm", *GITOPS_TOOLS)
    return [each for each in managers if each["manager"].startswith(tools) and "subresource" not in each]


def _take_over(kube: Kube, live: Object) -> None:
    """Apply removes only fields that we own, so what `kubectl edit` added must first become ours."""
    managers = live["metadata"]["managedFields"]
    ours = [each for each in managers if (each["manager"], each["operation"]) == (FIELD_MANAGER, "Apply")]
    taken = [*ours, *_by_hand(live)]
    fields: Object = {}
    for each in taken:
        _merge_into(fields, each["fieldsV1"])
    merged = {**taken[0], "manager": FIELD_MANAGER, "operation": "Apply", "fieldsV1": fields}
    metadata = {
        "resourceVersion": live["metadata"]["resourceVersion"],
        "managedFields": [merged, *(each for each in managers if each not in taken)],
    }
    kube.patch(Ref.of(live), {"metadata": metadata})


def _merge_into(fields: Object, more: Object) -> None:
    for key, below in more.items():
        _merge_into(fields.setdefault(key, {}), below)
