"""Finding passwords in values and in Slurm's lines, so that they can be kept out of files and messages."""

import re
from collections.abc import Iterator

from reconciler.spec.value import Value

# The name of a key or variable that holds one. `existingSecret` only names a Secret.
PASSWORD_KEY = re.compile(
    r"(?i)(?:pass(?:word)?|token|(?:api|access|private|(?<!existing)secret)_?key|client_?secret)$"
)
_IN_TEXT = re.compile(r"(?i)(?:pass(?:word|wd)?|secret|token|authtok)\s*=\s*[^\s/]|://[^/\s:]*:[^@\s]+@")


def holds_password(text: str) -> bool:
    """As in `JobCompPass=x` or `https://me:x@host`. A path, such as munge's socket, is none."""
    return bool(_IN_TEXT.search(text))


def passwords_in(value: Value, key: str = "") -> Iterator[tuple[str, Value]]:
    """Each scalar that is or holds a password, with its key."""
    for name, each in value.entries.items():
        # A container's variable is {name: ..., value: ...}.
        yield from passwords_in(each, value.get("name").text if name == "value" else name)
    for each in value.elements:
        yield from passwords_in(each)
    if value.text and not (value.is_null or isinstance(value.data, bool)):
        is_named_so = PASSWORD_KEY.search(key) and not value.text.startswith("/")
        if is_named_so or holds_password(value.text):
            yield key, value
