"""From what a directory says to a list that is safe in /etc/passwd, a shell and sacctmgr."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

from reconciler.components.directory.answer import Answer, Person
from reconciler.components.directory.listing import LOCKED, Group, Listing, User
from reconciler.components.directory.settings import Settings
from reconciler.render.people import NAME, PATH, SYSTEM, id_in, public_key

T = TypeVar("T", bound=User | Group)
# Images give these groups sudo.
PRIVILEGED = frozenset({"admin", "wheel"})
# sacctmgr would take these for its own words.
_WORDS = frozenset({"all", "set", "where"})
# Whoever had this uid would own Slurm's key.
_SLURM_IN_DEBIAN = 64030
_MOST_KEYS, _MOST_KEY, _MOST_PATH = 50, 4096, 200


def vetted(answer: Answer, settings: Settings, known: Listing) -> tuple[Listing, list[str]]:
    """Also says what is left out. Of two that share a name or a number, the one that is `known` stays."""
    skipped: list[str] = []
    gates = [team for team in answer.teams if {team.name, team.title} & {*settings.groups}]
    members, gids = {name for team in gates for name in team.members}, {team.gid for team in gates} - {""}
    people = [
        each for each in answer.people if not settings.groups or each.name in members or each.gid in gids
    ]
    found = filter(None, (_user(each, settings, skipped) for each in people))
    users = _unique("user", found, lambda user: user.uid, known.users, skipped)
    groups, names = [], frozenset(users)
    for team in answer.teams:
        if not team.gid:
            continue
        if not _is_name(team.name) or team.name in PRIVILEGED:
            skipped.append(f"group {_shown(team.name)} (its name)")
        elif (gid := _number(team.gid)) is None:
            skipped.append(f"group {team.name} (its gid)")
        else:
            groups.append(Group(team.name, gid, team.members & names))
    listing = Listing(users, _unique("group", groups, lambda group: group.gid, known.groups, skipped))
    missing = {*settings.groups} - {name for team in gates for name in (team.name, team.title)}
    missing |= {*settings.sudo_groups} - listing.groups.keys()
    return listing, sorted({*skipped, *(f"group {_shown(name)} (not found)" for name in missing)})


def beside(git: Listing, listing: Listing) -> tuple[Listing, list[str]]:
    """Without whatever has a name or a number that is in Git, and what that is.

    A user's own gid may be that of a group in Git, unless that would give them sudo.
    """
    uids, gids = {each.uid for each in git.users.values()}, {each.gid for each in git.groups.values()}
    users = {
        name: user
        for name, user in listing.users.items()
        if name not in git.users and user.uid not in uids and user.gid not in git.sudo
    }
    names = frozenset(users)
    groups = {
        name: replace(group, members=group.members & names)
        for name, group in listing.groups.items()
        if name not in git.groups and group.gid not in gids
    }
    gone = [f"user {name}" for name in listing.users.keys() - names]
    gone += [f"group {name}" for name in listing.groups.keys() - groups.keys()]
    return Listing(users, groups), sorted(f"{each} (clashes with Git)" for each in gone)


def displaced(before: Listing, after: Listing, listing: Listing, *, stays: bool = True) -> dict[str, int]:
    """The uids of those who go if Git's list changes so, and the directory `stays` or not."""
    had = beside(before, listing)[0].users
    kept = (beside(after, listing)[0].users if stays else {}) | after.users
    return {name: user.uid for name, user in had.items() if name not in kept or kept[name].uid != user.uid}


def _user(person: Person, settings: Settings, skipped: list[str]) -> User | None:
    name, uid, gid = person.name, _number(person.uid), _number(person.gid or person.uid)
    home = settings.home.replace("%u", name) or person.home or f"/home/{name}"
    shell = person.shell or settings.shell
    if not _is_name(name) or name in _WORDS:
        skipped.append(f"user {_shown(name)} (its name)")
    elif uid is None or gid is None:
        skipped.append(f"user {name} (its {'gid' if uid else 'uid'})")
    elif (
        not (_is_path(home) and _is_path(shell) and (settings.home or _is_home(home, name)))
        or shell == LOCKED
    ):
        skipped.append(f"user {name} (its home or shell)")
    else:
        given = person.keys if settings.has_keys else ()
        lines = [line for each in given for line in each.splitlines() if line.strip()]
        keys = {public_key(line[:_MOST_KEY]) for line in lines[:_MOST_KEYS]}
        if "" in keys or len(lines) > _MOST_KEYS:
            skipped.append(f"an ssh key of {name}")
        return User(name, uid, gid, home, shell, tuple(sorted(keys - {""})))
    return None


def _unique(
    kind: str, found: Iterable[T], number_of: Callable[[T], int], known: Mapping[str, T], skipped: list[str]
) -> dict[str, T]:
    distinct = [*dict.fromkeys(found)]
    names, numbers = Counter(each.name for each in distinct), Counter(map(number_of, distinct))
    pairs, kept = Counter((each.name, number_of(each)) for each in distinct), {}
    for each in distinct:
        name, number = each.name, number_of(each)
        is_known = name in known and number_of(known[name]) == number
        if is_known and pairs[name, number] > 1:
            kept[name] = known[name]
        elif is_known or names[name] == numbers[number] == 1:
            kept[name] = each
            continue
        skipped.append(f"{kind} {name} (shares its name or number)")
    return kept


def _number(text: str) -> int | None:
    return None if (number := id_in(text)) == _SLURM_IN_DEBIAN else number


def _is_home(path: str, name: str) -> bool:
    """Root makes a missing home and gives it away, so its owner must not be free to choose any folder."""
    parent, _, last = path.rstrip("/").rpartition("/")
    return parent in ("/home", "/mnt/home") or (last == name and path.lstrip("/").partition("/")[0] != "etc")


def _is_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name not in SYSTEM


def _is_path(path: str) -> bool:
    return bool(PATH.fullmatch(path)) and len(path) <= _MOST_PATH and ".." not in path.split("/")


def _shown(name: str) -> str:
    return re.sub(r"[^\w .@-]", "?", name[:40], flags=re.ASCII) or "?"
