"""One object's part in a change, as the API server's dry run gave it."""

from dataclasses import dataclass
from typing import Literal

from reconciler.kube.ref import Object, Ref

BY_HAND = "fields set with kubectl or helm"


@dataclass(frozen=True)
class Write:
    verb: Literal["created", "configured", "unchanged"]
    wanted: Object
    live: Object | None
    # The paths that differ. Of their values only numbers, since text may be secret.
    fields: tuple[str, ...] = ()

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
