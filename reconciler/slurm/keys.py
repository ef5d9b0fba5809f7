"""Which keys each Slurm release takes, of what type, and with which words. The data is in tables/."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

RELEASES = ("24.11", "25.05", "25.11", "26.05")
DEFAULT_RELEASE = RELEASES[-1]
# Only CoreWeave's build of Slurm has these.
PATCHED_KEYS = ("sunkjobdashboardurl", "sunknodedashboardurl", "slurmjobskipids")


class Key(NamedTuple):
    name: str  # As Slurm's source spells it.
    type: str
    table: str  # Where its words or its line's options are listed: under its own name, unless shared.


def _rows(table: str, release: str) -> Iterator[tuple[str, list[str]]]:
    """Each row's section and words. A last word such as `25.05..` or `..25.11` names its releases."""
    section = ""
    for line in (Path(__file__).parent / "tables" / table).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            words = line.split()
            first, last = words.pop().split("..") if ".." in words[-1] else ("", "")
            if release in RELEASES and first <= release <= (last or release):
                yield section, words


@cache
def _sections(release: str) -> dict[str, dict[str, Key]]:
    sections: dict[str, dict[str, Key]] = {}
    for section, (name, type) in _rows("keys.txt", release):
        type, _, table = type.partition(":")
        sections.setdefault(section, {})[name.lower()] = Key(name, type, table or name)
    return sections


def keys_of(release: str, section: str = "slurm.conf") -> Mapping[str, Key]:
    """By lower-case name. A section is a file, or the key that starts a line, such as "PartitionName"."""
    return _sections(release).get(section, {})


def canonical(key: str, release: str = DEFAULT_RELEASE, section: str = "slurm.conf") -> str | None:
    """Slurm's spelling of a key typed in any case, or None if the release has no such key."""
    found = keys_of(release, section).get(key.lower())
    return found.name if found else None


@cache
def _words(release: str) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for section, words in _rows("words.txt", release):
        lists.setdefault(section, []).extend(words)
    return lists


def words_of(release: str, key: Key) -> Sequence[str]:
    """The flags, options or plugins that the key's value may hold."""
    return _words(release).get(key.table, [])
