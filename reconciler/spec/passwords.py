"""Finding passwords in values, so that they can be kept out of files and messages."""

from collections.abc import Iterator

from reconciler.redaction import holds_secret, is_secret_key
from reconciler.spec.value import Value


def passwords_in(value: Value, key: str = "") -> Iterator[tuple[str, Value]]:
    """Each scalar that is or holds a password, with its key."""
    for name, each in value.entries.items():
        # A container's variable is {name: ..., value: ...}.
        yield from passwords_in(each, value.get("name").text if name == "value" else name)
    for each in value.elements:
        yield from passwords_in(each)
    is_set = not (value.is_null or isinstance(value.data, bool))
    if is_set and holds_secret(f"password={value.text.strip()}" if is_secret_key(key) else value.text):
        yield key, value
