"""Changes of the Secrets in secrets/, by their names and their keys' names. Nothing is decrypted."""

import json
from collections.abc import Iterator

from reconciler.render.rendered import Rendered
from reconciler.render.secrets import Sealed, sealed_in
from reconciler.spec.secrets import PARTS


def secret_changes(old: Rendered | None, new: Rendered) -> Iterator[str]:
    before, after = ({each.name: each for each in sealed_in(one)} if one else {} for one in (old, new))
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            yield f"Secret/{name} is no longer in Git, and is left as it is"
        elif name not in before:
            yield f"Secret/{name} added ({', '.join(after[name].keys)})"
        elif before[name].ciphertext != after[name].ciphertext:
            lines = [*_of_one(name, _document(before[name]), _document(after[name]))]
            yield from lines or [f"Secret/{name} has the same values, under other keys or SOPS settings"]


def _of_one(name: str, before: dict[str, str], after: dict[str, str]) -> Iterator[str]:
    """`sops edit` leaves the other keys' encrypted values alone. Encrypting afresh changes them all."""
    for part in sorted(before.keys() | after.keys()):
        if before.get(part) != after.get(part):
            verb = "added" if part not in before else "removed" if part not in after else "changed"
            yield f"{part} of Secret/{name} {verb}"


def _document(sealed: Sealed) -> dict[str, str]:
    own = json.loads(sealed.ciphertext)
    values = {
        f"key {key}": text
        for part in PARTS
        if isinstance(own.get(part), dict)
        for key, text in own[part].items()
    }
    return values | {key: str(each) for key, each in own.items() if key not in (*PARTS, "sops")}
