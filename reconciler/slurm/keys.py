"""Which keys each Slurm release takes, and of what type. The data is in tables/keys.txt."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

RELEASES = ("24.11", "25.05", "25.11", "26.05")
DEFAULT_RELEASE = RELEASES[-1]


class Key(NamedTuple):
    name: str  # As Slurm's source spells it.
    type: str


def table_rows(table: str) -> Iterator[tuple[str, list[str], tuple[str, ...]]]:
    """Each row's section, its words, and the releases that its last word (`25.05..`, `..25.11`) spans."""
    section = ""
    for line in (Path(__file__).parent / "tables" / table).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            words = line.split()
            first, last = words.pop().split("..") if ".." in words[-1] else ("", "")
            yield section, words, tuple(r for r in RELEASES if first <= r <= (last or r))


@cache
def _sections() -> dict[tuple[str, str], dict[str, Key]]:
    sections: dict[tuple[str, str], dict[str, Key]] = {}
    for section, (name, type), releases in table_rows("keys.txt"):
        for release in releases:
            sections.setdefault((section, release), {})[name.lower()] = Key(name, type)
    return sections


def keys_of(release: str, section: str = "slurm.conf") -> Mapping[str, Key]:
    """By lower-case name. A section is a file, or the key that starts a line, such as "PartitionName"."""
    return _sections().get((section, release), {})


def canonical(key: str, release: str = DEFAULT_RELEASE, section: str = "slurm.conf") -> str | None:
    """Slurm's spelling of a key typed in any case, or None if the release has no such key."""
    found = keys_of(release, section).get(key.lower())
    return found.name if found else None
