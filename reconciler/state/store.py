"""One cluster's record and releases in Kubernetes."""

import base64
import json
from contextlib import suppress

from pydantic import TypeAdapter

from reconciler.findings import Finding, Origin, Trouble, error
from reconciler.kube import pods
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.state.directory import LIST_OF
from reconciler.state.record import Record
from reconciler.state.release import Release, unpack
from reconciler.state.requests import Requests, requests_on, take_up
from reconciler.state.stored import Newer

RECORD = "slurmcd.io/record"
RELEASE = "slurmcd.io/release-of"
# On each release too, as they must outlast the record.
_OWNER, _FENCED = "slurmcd.io/owner", "slurmcd.io/fenced"
_RECORD_FILE, _RELEASE_FILE = "record.json", "release.json.xz"


class Unreadable(Trouble):
    """A record that is there and can't be used. Nothing is written to its cluster."""

    def finding(self, at: Origin) -> Finding:
        return error("record-unreadable", at, str(self), self.fix)


def record_ref(name: str, namespace: str) -> Ref:
    return Ref("v1", "ConfigMap", namespace, f"slurmcd-state-{name}")


def record_objects(kube: Kube, name: str | None = None) -> list[Object]:
    return kube.list("v1", "ConfigMap", labels=f"{RECORD}={name}" if name else RECORD)


def record_in(found: Object) -> Record:
    where = f"{Ref.of(found)} in {found['metadata']['namespace']}"
    try:
        return Record.load(_text_of(found))
    except Newer:
        raise Unreadable(f"The record, {where}, was stored by a newer slurmcd.", "Upgrade slurmcd.") from None
    except ValueError:
        fix = "Delete that ConfigMap. The cluster keeps running, and is taken up again with every guard on."
        raise Unreadable(f"The record, {where}, is damaged.", fix) from None


class Store:
    def __init__(self, kube: Kube, name: str, namespace: str) -> None:
        self._kube, self._name, self._namespace = kube, name, namespace
        self.ref = record_ref(name, namespace)
        self.has_namespace = True
        # The ConfigMap as last read or written, and the requests on it that the next write removes.
        self._found: Object | None = None
        self._taken_up: Requests = {}
        # Those that the pass has seen and that stay.
        self.requests: Requests = {}
        self._lasting: dict[str, str] = {}

    def read(self) -> Record:
        self._found = self._kube.get(self.ref)
        if self._found is None:
            self.has_namespace = self._kube.has_namespace(self._namespace)
            record = self._recovered() if self.has_namespace else Record.empty()
        else:
            self.requests, record = requests_on(self._found), record_in(self._found)
        self._lasting = _lasting(record) if record.source else {}
        return record

    @property
    def exists(self) -> bool:
        return self._found is not None

    def take_requests(self, record: Record) -> None:
        self._taken_up = {key: self.requests[key] for key in take_up(record, self.requests)}

    def save(self, record: Record) -> None:
        """Writes nothing if nothing is new, and never over what another daemon has written meanwhile."""
        if self._lasting and self._lasting != _lasting(record):
            for each in self._secrets(metadata_only=True):
                self._kube.patch(Ref.of(each), {"metadata": {"annotations": _lasting(record)}})
            self._lasting = _lasting(record)
        text = record.dump()
        while self._found is None or self._taken_up or text != _text_of(self._found):
            if written := self._update(self._found, text) if self._found else self._create(text):
                self.requests = {
                    key: value for key, value in self.requests.items() if key not in self._taken_up
                }
                self._found, self._taken_up = written, {}
                continue
            now = self._kube.get(self.ref)
            if now and _text_of(now) != (self._found and _text_of(self._found)):
                raise Trouble(
                    f"Another slurmcd has just written {self.ref}.", "Run one, or use --leader-elect."
                )
            asked = requests_on(now).items() if now else ()
            self._found, self._taken_up = now, dict(self._taken_up.items() & asked)

    def ensure_namespace(self) -> None:
        if not self.has_namespace:
            self._kube.create(
                {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._namespace}}
            )
            self.has_namespace = True

    def delete_record(self) -> None:
        """And before it the directory's list, which nothing else would lead to."""
        selector = f"{LIST_OF}={self._name}"
        for each in self._kube.list("v1", "ConfigMap", self._namespace, labels=selector, metadata_only=True):
            self._kube.delete(Ref.of(each))
        self._kube.delete(self.ref)

    def release(self, key: str) -> Release | None:
        """None if it is gone or damaged."""
        found = self._kube.get(self._release_ref(key))
        return _release_in(found) if found else None

    def keep(self, key: str, packed: bytes, record: Record) -> None:
        """In a Secret, because a chart's objects or a slurm.conf may hold passwords."""
        secret = _object(self._release_ref(key), {RELEASE: self._name})
        secret["metadata"]["annotations"] = self._lasting = _lasting(record)
        self._kube.apply({**secret, "data": {_RELEASE_FILE: base64.b64encode(packed).decode()}})

    def discard_all_but(self, keys: set[str | None]) -> None:
        kept = {self._release_ref(key) for key in keys if key}
        for ref in {Ref.of(each) for each in self._secrets(metadata_only=True)} - kept:
            self._kube.delete(ref)

    def _create(self, text: str) -> Object | None:
        self.ensure_namespace()
        return self._kube.create({**_object(self.ref, {RECORD: self._name}), "data": {_RECORD_FILE: text}})

    def _update(self, found: Object, text: str) -> Object | None:
        version, annotations = found["metadata"]["resourceVersion"], dict.fromkeys(self._taken_up)
        metadata = {"resourceVersion": version, "annotations": annotations}
        try:
            return self._kube.patch(self.ref, {"metadata": metadata, "data": {_RECORD_FILE: text}})
        except ApiError as answer:
            if not (answer.is_conflict or answer.is_missing):
                raise
            return None

    def _recovered(self) -> Record:
        """A deleted record's releases still tell who owns the cluster, its objects, and what is fenced."""
        record, secrets = Record.empty(), self._secrets(metadata_only=False)
        releases = [release for each in secrets if (release := _release_in(each))]
        record.source = next(filter(None, (pods.annotation(each, _OWNER) for each in secrets)), "")
        record.inventory = [*dict.fromkeys(Ref.of(one) for each in releases for one in each.rendered.objects)]
        record.adopted = bool(secrets)
        for each in secrets:
            with suppress(ValueError):
                record.fenced |= TypeAdapter(dict[str, str]).validate_json(pods.annotation(each, _FENCED))
        if len(secrets) == len(releases) == 1:
            record.active = record.good = releases[0].digest
        return record

    def _secrets(self, *, metadata_only: bool) -> list[Object]:
        selector = f"{RELEASE}={self._name}"
        return self._kube.list("v1", "Secret", self._namespace, labels=selector, metadata_only=metadata_only)

    def _release_ref(self, key: str) -> Ref:
        return Ref("v1", "Secret", self._namespace, f"slurmcd-release-{self._name}-{key}")


def _lasting(record: Record) -> dict[str, str]:
    return {_OWNER: record.source, _FENCED: json.dumps(record.fenced)}


def _text_of(found: Object) -> str:
    return str(found.get("data", {}).get(_RECORD_FILE, ""))


def _release_in(found: Object) -> Release | None:
    with suppress(KeyError, ValueError):
        key = found["metadata"]["name"].rpartition("-")[2]
        return unpack(base64.b64decode(found["data"][_RELEASE_FILE]), key)
    return None


def _object(ref: Ref, labels: dict[str, str]) -> Object:
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": labels}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata}
