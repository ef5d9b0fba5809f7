"""The address of a Kubernetes object."""

from typing import Any, NamedTuple

Object = dict[str, Any]


class Ref(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, found: Object) -> "Ref":
        metadata = found["metadata"]
        return cls(found["apiVersion"], found["kind"], metadata.get("namespace", ""), metadata["name"])

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """Leaves out the version, under which an object is the same object."""
        return self.api_version.rpartition("/")[0], self.kind, self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"
