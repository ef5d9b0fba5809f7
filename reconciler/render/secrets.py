"""The Secrets of secrets/ in a rendering. They stay encrypted, so a stored release has no plain text."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from reconciler.findings import Origin
from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec

# The key in `details`. By name, each Secret's file, keys and ciphertext.
_SOPS = "sops"


@dataclass(frozen=True, kw_only=True)
class Sealed:
    name: str
    keys: list[str]
    origin: Origin
    ciphertext: str


def with_secrets(spec: ClusterSpec, rendered: Rendered) -> Rendered:
    if not spec.secrets:
        return rendered
    sealed = {
        each.name: {"file": each.origin.file, "keys": sorted(each.keys), "ciphertext": each.ciphertext}
        for each in spec.secrets
    }
    origins = {("Secret", each.name): each.origin for each in spec.secrets}
    return replace(rendered, details={**rendered.details, _SOPS: sealed}, origins=rendered.origins | origins)


def sealed_in(rendered: Rendered) -> Iterator[Sealed]:
    for name, each in rendered.details.get(_SOPS, {}).items():
        # A stored release has no lines, or a comment would change its digest.
        at = rendered.origins.get(("Secret", name), Origin(each["file"]))
        yield Sealed(name=name, keys=each["keys"], origin=at, ciphertext=each["ciphertext"])
