"""A list of users and groups, and the text in which it is stored and given to pods.

Ten thousand RSA keys fill several ConfigMaps. So each name belongs to one of a fixed number of parts, and
a change to one user writes and delivers one part. A line is a kind, and then a line of that kind of file.
"""

import re
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from reconciler.render.people import OURS
from reconciler.slurm.files import SlurmFile, SlurmFiles

PARTS = tuple(f"{number:02}" for number in range(16))
# The shell of a user who has left and still has jobs. sshd refuses a user whose shell is not there.
LOCKED = "/locked-out"


@dataclass(frozen=True, slots=True)
class User:
    name: str
    uid: int
    gid: int
    home: str
    shell: str
    keys: tuple[str, ...] = ()

    @property
    def is_locked(self) -> bool:
        return self.shell == LOCKED


@dataclass(frozen=True, slots=True)
class Group:
    name: str
    gid: int
    members: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Listing:
    users: dict[str, User] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    # Only for Git's list: the gids that have sudo.
    sudo: frozenset[int] = frozenset()

    @property
    def locked(self) -> list[str]:
        return sorted(name for name, user in self.users.items() if user.is_locked)


def part_name(cluster: str, part: str) -> str:
    """That of its ConfigMap."""
    return f"slurmcd-directory-{cluster}-{part}"


def parts_of(listing: Listing, sudo_groups: Collection[str], taken: Collection[str]) -> dict[str, str]:
    """Those that are not empty. A user whose gid has no group gets one, unless that name is `taken`."""
    lines: dict[str, list[str]] = {}

    def part(name: str) -> list[str]:
        return lines.setdefault(PARTS[zlib.crc32(name.encode()) % len(PARTS)], [])

    # The locked are left out by name, since one may have a sudo group's gid as their own.
    but_locked = "".join(f",!#{listing.users[name].uid}" for name in listing.locked)
    for name, group in sorted(listing.groups.items()):
        part(name).append(f"group {name}:*:{group.gid}:{','.join(sorted(group.members))}\n")
        if name in sudo_groups:
            part(name).append(f"sudoers %#{group.gid}{but_locked} ALL=(ALL:ALL) NOPASSWD: ALL\n")
    gids = {group.gid for group in listing.groups.values()}
    for name, user in sorted(listing.users.items()):
        part(name).append(f"passwd {name}:*:{user.uid}:{user.gid}::{user.home}:{user.shell}\n")
        part(name).extend(f"key {name} {key}\n" for key in user.keys)
        if user.gid not in gids and name not in listing.groups and name not in taken:
            gids.add(user.gid)
            # The mark tells it from a group of the directory's.
            part(name).append(f"group {name}:!:{user.gid}:\n")
    return {number: "".join(some) for number, some in sorted(lines.items())}


def lines_of(kind: str, parts: Mapping[str, str]) -> list[str]:
    found = (line.partition(" ") for _, text in sorted(parts.items()) for line in text.splitlines())
    return [rest for first, _, rest in found if first == kind]


def listing_in(parts: Mapping[str, str]) -> Listing:
    """The reverse of `parts_of`. Raises ValueError for text that was edited."""
    return from_lines(*(lines_of(kind, parts) for kind in ("passwd", "group", "key")))


def listing_of_git(files: SlurmFiles) -> Listing:
    passwd, group, sudoers = (
        files.get(f"{OURS}/{name}", SlurmFile("")).text for name in ("passwd", "group", "sudoers")
    )
    sudo = frozenset(map(int, re.findall(r"(?m)^%#(\d+) ", sudoers)))
    return replace(from_lines(passwd.splitlines(), group.splitlines()), sudo=sudo)


def from_lines(passwd: Iterable[str], group: Iterable[str], keys: Iterable[str] = ()) -> Listing:
    keys_of: dict[str, list[str]] = {}
    for name, key in (line.split(" ", 1) for line in keys):
        keys_of.setdefault(name, []).append(key)
    users = {
        name: User(name, int(uid), int(gid), home, shell, tuple(keys_of.get(name, ())))
        for name, _, uid, gid, _, home, shell in (line.split(":") for line in passwd)
    }
    groups = {
        name: Group(name, int(gid), frozenset(filter(None, members.split(","))))
        for name, mark, gid, members in (line.split(":") for line in group)
        if mark == "*"
    }
    return Listing(users, groups)
