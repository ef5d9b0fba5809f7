"""A cluster's state, kept beside it in a ConfigMap. docs/architecture.md gives the format."""

import json
from dataclasses import dataclass, field
from typing import Any

from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref
from reconciler.state.status import Status

FORMAT = 1
RECORD = "slurmcd.io/record"
# People write these two, and the daemon only the data, so neither can overwrite the other.
APPROVED = "slurmcd.io/approved"
SUSPENDED = "slurmcd.io/suspended"


@dataclass(kw_only=True)
class Record:
    name: str
    namespace: str
    # The repository and branch that it follows, and its folder there.
    source: str = ""
    folder: str = ""
    status: Status | None = None
    history: list[Status] = field(default_factory=list)
    # Every object that may exist because of us. It is added to before the write.
    inventory: list[Ref] = field(default_factory=list)
    # Digests of releases: being written; loaded by Slurm; and seen to work in full.
    pending: str | None = None
    active: str | None = None
    good: str | None = None
    # Partitions that are closed to new jobs for the moment, each with the state to give back.
    fenced: dict[str, str] = field(default_factory=dict)
    approved: str = ""
    suspended: bool = False
    # The data as last read or written, so that an unchanged record is not written.
    stored: str = ""

    @property
    def ref(self) -> Ref:
        return record_ref(self.name, self.namespace)

    def rests_on(self, release: str) -> bool:
        """Whether that release has worked in full, and no other is on its way."""
        return self.good == self.active == release and self.pending is None

    @classmethod
    def from_object(cls, found: Object) -> "Record":
        name, namespace = found["metadata"]["labels"][RECORD], found["metadata"]["namespace"]
        try:
            text = found["data"]["record.json"]
            data = json.loads(text)
            if data["format"] != FORMAT:
                raise Trouble(f"The state of {name} was stored by a newer slurmcd.", "Upgrade slurmcd.")
            return cls(
                name=name,
                namespace=namespace,
                status=data["status"] and Status.from_json(data["status"]),
                history=[Status.from_json(entry) for entry in data["history"]],
                inventory=[Ref(*entry) for entry in data["inventory"]],
                approved=pods.annotation(found, APPROVED),
                suspended=pods.annotation(found, SUSPENDED) == "true",
                stored=text,
                **{key: data[key] for key in _PLAIN},
            )
        except (KeyError, TypeError, ValueError):
            raise Trouble(
                f"The state of {name}, {Ref.of(found)} in {namespace}, is damaged.",
                "Delete that ConfigMap; the cluster keeps running and is taken up again.",
            ) from None

    def to_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "status": self.status and self.status.to_json(),
            "history": [entry.to_json() for entry in self.history],
            "inventory": self.inventory,
            **{key: getattr(self, key) for key in _PLAIN},
        }


_PLAIN = ("source", "folder", "pending", "active", "good", "fenced")


def record_ref(name: str, namespace: str) -> Ref:
    return Ref("v1", "ConfigMap", namespace, f"slurmcd-state-{name}")


def read_record(kube: Kube, name: str, namespace: str) -> Record:
    found = kube.get(record_ref(name, namespace))
    return Record.from_object(found) if found else Record(name=name, namespace=namespace)


def record_objects(kube: Kube, name: str | None = None) -> list[Object]:
    return kube.list("v1", "ConfigMap", labels=f"{RECORD}={name}" if name else RECORD)


def save_record(kube: Kube, record: Record) -> None:
    text = json.dumps(record.to_json())
    if text == record.stored:
        return
    metadata = {"name": record.ref.name, "namespace": record.namespace, "labels": {RECORD: record.name}}
    kube.store({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"record.json": text}})
    record.stored = text
