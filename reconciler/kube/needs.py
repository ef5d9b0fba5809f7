"""The Secrets, ConfigMaps and claims without which a pod never starts. Admission does not look for them."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref

_KINDS = {"secret": "Secret", "configMap": "ConfigMap", "persistentVolumeClaim": "PersistentVolumeClaim"}


class Need(NamedTuple):
    kind: str
    name: str
    # Empty if the object will do, whatever it holds.
    key: str = ""


def needs_of(pod: Object) -> list[Need]:
    """From a pod's spec."""
    found = []
    for field, source in _sources(pod):
        kind = _KINDS.get(field.removesuffix("Ref").removesuffix("Key"))
        if kind and not source.get("optional"):
            name = source.get("secretName") or source.get("claimName") or source.get("name", "")
            keys = [each.get("key", "") for each in source.get("items", [source])]
            found += [Need(kind, name, key) for key in keys or [""]]
    return list(dict.fromkeys(found))


def _sources(pod: Object) -> Iterator[tuple[str, Object]]:
    holders = []
    for volume in pod.get("volumes", []):
        holders += [volume, *volume.get("projected", {}).get("sources", [])]
    for container in [*pod.get("initContainers", []), *pod["containers"]]:
        holders += [
            *container.get("envFrom", []),
            *(each.get("valueFrom", {}) for each in container.get("env", [])),
        ]
    return (pair for holder in holders for pair in holder.items())


def unmet(kube: Kube, namespace: str, pod: Object, but: Collection[tuple[str, str]]) -> Iterator[str]:
    """Each in words. `but` has the kinds and names of what will be there by then."""
    for kind, name, key in needs_of(pod):
        if (kind, name) in but:
            continue
        found = kube.get(Ref("v1", kind, namespace, name))
        if found is None:
            yield f"{kind} {name}"
        elif key and key not in found.get("data", {}) | found.get("binaryData", {}):
            yield f"key {key} in {kind} {name}"
