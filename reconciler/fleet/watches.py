"""What to watch in Kubernetes, and which of its events are worth a pass."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from reconciler.digest import digest
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.changes import Agreed
from reconciler.kube.client import Clients
from reconciler.kube.ref import Object, Ref
from reconciler.render import labels
from reconciler.state.record import Record
from reconciler.state.requests import requests_on
from reconciler.state.store import RECORD, Store


class Watch(NamedTuple):
    context: str | None
    path: str
    selector: str


def watches_for(clients: Clients, records: Iterable[tuple[str | None, Record | None]]) -> list[Watch]:
    kinds: dict[str | None, set[tuple[str, str]]] = {}
    for context, record in records:
        if record is not None:
            kinds.setdefault(context, {("v1", "Pod")}).update(ref[:2] for ref in record.inventory)
    found = []
    for context, ours in kinds.items():
        found += [Watch(context, "/api/v1/configmaps", RECORD), Watch(context, "/api/v1/nodes", "")]
        for api_version, kind in sorted(ours - {("v1", "Secret")}):
            with suppress(Trouble):
                found.append(Watch(context, clients.get(context).path(api_version, kind), labels.CLUSTER))
    return found


class Wakes:
    def __init__(self) -> None:
        self._seen: dict[tuple[str | None, str], str] = {}

    def matters(self, context: str | None, event_type: str, found: Object) -> bool:
        """Whether the object has changed in a way that a pass would notice."""
        key = context, found["metadata"]["uid"]
        if event_type == "DELETED":
            self._seen.pop(key, None)
            return True
        before, self._seen[key] = self._seen.get(key), digest(_what_matters(found))
        return before != self._seen[key]


def cluster_of(found: Object) -> str:
    marks = found["metadata"].get("labels", {})
    return str(marks.get(RECORD) or marks.get(labels.CLUSTER, ""))


def is_known(found: Object, agreed: Agreed, store: Store | None) -> bool:
    """Whether the last pass wrote the object, or read it, as it is now."""
    if RECORD in found["metadata"].get("labels", {}):
        return store is not None and (store.ref, store.requests) == (Ref.of(found), requests_on(found))
    return bool(agreed.get(Ref.of(found).identity, ("", ""))[1] == found["metadata"]["resourceVersion"])


def _what_matters(found: Object) -> Any:
    metadata, spec = found["metadata"], found.get("spec", {})
    if RECORD in metadata.get("labels", {}):
        return requests_on(found)
    if "namespace" not in metadata:
        return [metadata.get("labels"), spec.get("unschedulable")]
    if "containers" in spec:
        statuses = found.get("status", {}).get("containerStatuses", [])
        return [
            spec.get("nodeName"),
            metadata.get("labels"),
            pods.is_leaving(found),
            [(each["state"], each["ready"]) for each in statuses],
        ]
    # A workload's status changes all the time, and its generation does not.
    return [
        metadata.get("generation", metadata["resourceVersion"]),
        metadata.get("labels"),
        metadata.get("annotations"),
    ]
