"""What a directory has said, before any of it is trusted."""

from dataclasses import dataclass, field

# For each request, and for all of a fetch.
REQUEST_SECONDS, FETCH_SECONDS = 30, 600
MOST_ENTRIES = 200_000


class Unread(Exception):
    """There is no whole answer. The message finishes "The directory ...", and quotes nothing that it sent."""


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    uid: str
    gid: str
    home: str = ""
    shell: str = ""
    keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Team:
    name: str
    # Empty for one that is no POSIX group, and can only say who gets in.
    gid: str
    members: frozenset[str] = frozenset()
    # Another name by which `nsscache.groups` may know it.
    title: str = ""


@dataclass(frozen=True)
class Answer:
    people: list[Person] = field(default_factory=list)
    teams: list[Team] = field(default_factory=list)
    # It refers to another server for a part of the tree.
    is_partial: bool = False
