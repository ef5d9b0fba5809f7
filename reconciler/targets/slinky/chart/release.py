"""One Helm release of the chart: its names, and the parts that all of its resources have."""

import base64
from dataclasses import dataclass, field
from functools import cached_property

from reconciler.findings import Origin, error
from reconciler.render import labels
from reconciler.render.rendered import Object
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value
from reconciler.targets.operated.slinky_api import API
from reconciler.targets.slinky.chart.printing import Printer, as_block, without_nulls
from reconciler.targets.slinky.releases import jwt_field

_LONGEST_NAME = 63


@dataclass
class HelmRelease:
    spec: ClusterSpec
    printer: Printer
    objects: list[Object] = field(default_factory=list)
    origins: dict[tuple[str, str], Origin] = field(default_factory=dict)
    # The Secrets that are made once, in the cluster: by name, each key with what it is to hold.
    made_once: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def values(self) -> Value:
        return self.spec.values

    def since(self, release: str) -> bool:
        return self.spec.slinky >= release

    @cached_property
    def name(self) -> str:
        chart, release = self.values.get("nameOverride").text or "slurm", self.spec.release
        name = self.values.get("fullnameOverride").text or (
            release if chart in release else f"{release}-{chart}"
        )
        return name[:_LONGEST_NAME].removesuffix("-")

    def add(self, api_version: str, kind: str, name: str, source: Value, **fields: object) -> Object:
        metadata = {
            "name": name,
            "namespace": self.spec.namespace,
            "labels": {labels.CLUSTER: self.spec.name},
        }
        self.objects.append({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})
        self.origins[kind, name] = self.printer.at(source)
        return self.objects[-1]

    def add_resource(self, kind: str, name: str, source: Value, fields: Object) -> Object:
        made = self.add(
            API, kind, name, source, spec={key: each for key, each in fields.items() if each is not None}
        )
        own = without_nulls(source.get("metadata")) or {} if self.since("1.1") else {}
        made["metadata"]["labels"] = own.get("labels", {}) | made["metadata"]["labels"]
        if own.get("annotations"):
            made["metadata"]["annotations"] = own["annotations"]
        return made

    def container(self, parent: Value, name: str, *, has_policy: bool = True) -> Object:
        given = Value(parent.get(name).entries, "", parent.get(name).origin or parent.origin)
        made = without_nulls(given) | {
            "image": self.printer.image(given, name, has_digests=self.since("1.2"))
        }
        policy = given.get("imagePullPolicy").text or self.values.get("imagePullPolicy").text
        return dict(made | {"imagePullPolicy": policy} if policy and has_policy else made)

    def template(self, parent: Value) -> Object:
        pod = without_nulls(parent.get("podSpec")) or {}
        secrets = [
            *pod.pop("imagePullSecrets", []),
            *(without_nulls(self.values.get("imagePullSecrets")) or []),
        ]
        pod |= {"imagePullSecrets": secrets} if secrets else {}
        if priority := pod.pop("priorityClassName", "") or self.priority_class:
            pod["priorityClassName"] = priority
        metadata = without_nulls(parent.get("metadata"))
        return {**({"metadata": metadata} if metadata else {}), "spec": pod}

    @property
    def priority_class(self) -> str:
        if not self.since("1.1"):
            return self.values.get("priorityClassName").text
        priority = self.values.get("priorityClass")
        return priority.get("name").text or "slurm-priority-critical" if priority.get("enabled").data else ""

    @cached_property
    def key_refs(self) -> Object:
        if self.since("1.1"):
            keys = {"slurmKeyRef": self._key("slurmKey", "slurm"), "jwtKeyRef": self._key("jwtKey", "jwt")}
            jwks = self._ref(self.values.at("jwksKeys.configMapRef"), "auth-jwks", "jwks.json")
            return keys | ({"jwksKeyRef": jwks} if self.values.at("jwksKeys.enabled").data else {})
        keys = {}
        for key, suffix, file in (
            ("slurmKeyRef", "slurm", "slurm"),
            (jwt_field("1.0"), "jwths256", "jwt_hs256"),
        ):
            given = self.values.get(key)
            keys[key] = without_nulls(given) or self._ref(given, f"auth-{suffix}", f"{file}.key")
            if not given.entries:
                self._make_key(keys[key])
        return keys

    def _key(self, section: str, word: str) -> Object:
        ref = self._ref(self.values.get(section, "secretRef"), f"auth-{word}", f"{word}.key")
        if self.values.get(section, "create").data:
            self._make_key(ref)
        return ref

    def _make_key(self, ref: Object) -> None:
        """A slurmdbd that is elsewhere has its keys already."""
        if not self.values.at("accounting.external").data:
            self.made_once.setdefault(ref["name"], {})[ref["key"]] = "key"

    def _ref(self, given: Value, suffix: str, key: str) -> Object:
        return {
            "name": given.get("name").text or f"{self.name}-{suffix}",
            "key": given.get("key").text or key,
        }

    @cached_property
    def sssd_ref(self) -> Object:
        given = self.values.at("sssd.secretRef")
        ref = self._ref(given, "sssd-conf", "sssd.conf")
        if not given.get("name").text:
            self.add_sssd_conf(ref, self.values.at("sssd.conf"))
        return ref

    def add_sssd_conf(self, ref: Object, text: Value) -> None:
        """The chart's default is not ours to copy. So with none given, whatever is there is left as it is."""
        if text.text:
            data = base64.b64encode(as_block(text.lines()).text.encode()).decode()
            self.add("v1", "Secret", ref["name"], text, type="Opaque", data={ref["key"]: data})
        else:
            self.made_once.setdefault(ref["name"], {})[ref["key"]] = "sssd"

    def error(self, id: str, value: Value, message: str, fix: str) -> None:
        self.printer.findings.append(error(id, self.printer.at(value), message, fix))
