"""One object's part in a change, as the API server's dry run gave it."""

from dataclasses import dataclass
from typing import Literal

from reconciler.kube.ref import Object, Ref

BY_HAND = "fields set with kubectl or helm"
# How the name of each one's field manager starts.
GITOPS_TOOLS = {"argocd": "Argo CD", "kustomize-controller": "Flux", "helm-controller": "Flux"}


def gitops_owner(live: Object, field: str = "") -> str | None:
    """The tool that has set the object's fields, or that one of its spec, and so would set them back."""
    for entry in live["metadata"].get("managedFields", []):
        has_it = not field or f"f:{field}" in entry["fieldsV1"].get("f:spec", {})
        for start, tool in GITOPS_TOOLS.items():
            if entry["manager"].startswith(start) and has_it and "subresource" not in entry:
                return tool
    return None


@dataclass(frozen=True)
class Write:
    verb: Literal["created", "configured", "unchanged"]
    wanted: Object
    live: Object | None
    # The paths that differ. Of their values only numbers, since text may be secret.
    fields: tuple[str, ...] = ()
    # The one field of its spec that is written, if the rest of the object is someone else's.
    only: str = ""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.wanted)

    @property
    def is_needed(self) -> bool:
        return self.verb != "unchanged"

    @property
    def alters(self) -> bool:
        """Whether it changes more than labels, annotations and owners."""
        return self.verb == "created" or not all(
            each.startswith(("metadata.", BY_HAND)) for each in self.fields
        )
