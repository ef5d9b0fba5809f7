"""Names for switches and blocks. Label values are anyone's text, and Slurm reads a name as a host list."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from reconciler.digest import digest

K = TypeVar("K")

_LONGEST = 64  # Slurm's limit in topology.conf.
_UNSAFE = re.compile(r"[^A-Za-z0-9._-]")
# Slurm reads digits at the end as a number, which can overflow.
_LONG_NUMBER = re.compile(r"[0-9]{10}$")
_AS_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def unique_names(wanted: Mapping[K, str]) -> dict[K, str]:
    """A name that is unsafe, too long or wanted twice ends in a digest of its key, after a `~`."""
    claims = Counter(wanted.values())

    def name_for(key: K, name: str) -> str:
        if (
            claims[name] == 1
            and len(name) <= _LONGEST
            and not (_UNSAFE.search(name) or _LONG_NUMBER.search(name))
        ):
            return name
        suffix = f"~{digest(key)[:10].translate(_AS_LETTERS)}"
        return _UNSAFE.sub("_", name)[: _LONGEST - len(suffix)] + suffix

    return {key: name_for(key, name) for key, name in wanted.items()}
