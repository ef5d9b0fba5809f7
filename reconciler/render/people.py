"""The users and groups of cluster.yaml, as the files from which every pod gets the same ids."""

import base64
import re
from dataclasses import dataclass
from functools import cached_property

from reconciler.findings import Finding, Origin, error
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.value import Value

# The folder below /etc/slurm for what slurmcd's own scripts read.
OURS = "slurmcd"

NAME = re.compile(r"[a-z_][a-z0-9_.-]{0,31}")
PATH = re.compile(r"/[\w./@+-]*", re.ASCII)
_SSH_KEY = re.compile(r"((?:ssh|ecdsa|sk)-[\w@.-]+) +([A-Za-z0-9+/]+={0,2})( [^\n]*)?", re.ASCII)
SYSTEM = {"root", "slurm", "munge", "sshd", "mysql", "nobody", "nogroup", "daemon", "bin", "sudo", "shadow"}
_FIRST_ID, _LAST_ID = 1000, 2**31 - 1
_NOBODY = (65534, 65535)


@dataclass(frozen=True, kw_only=True)
class User:
    name: str
    uid: int
    gid: int
    groups: tuple[str, ...]
    home: str
    shell: str
    keys: tuple[str, ...]
    origin: Origin


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    gid: int
    sudo: bool
    origin: Origin


@dataclass(frozen=True)
class People:
    users: list[User]
    groups: list[Group]
    # Whether more come from a directory, which only the daemon reads.
    has_directory: bool = False

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """By the name of each group."""
        names = {group.gid: group.name for group in self.groups}
        found: dict[str, list[str]] = {group.name: [] for group in self.groups}
        for user in self.users:
            for name in {*user.groups, names.get(user.gid, "")} & found.keys():
                found[name].append(user.name)
        return found


def people_in(spec: ClusterSpec, findings: list[Finding]) -> People:
    """An entry with an error is left out."""
    reader = _Reader(spec.origin, findings)
    groups = {
        name: group
        for name, value in sorted(spec.settings.get("groups").entries.items())
        if (group := reader.group(name, value))
    }
    declared = spec.settings.get("groups").entries
    users = [
        user
        for name, value in sorted(spec.settings.get("users").entries.items())
        if (user := reader.user(name, value, declared))
    ]
    gids = {group.gid for group in groups.values()}
    for user in users:
        if user.gid in gids:
            continue
        if user.name in groups:
            message = (
                f"User {user.name} needs a group of that name with gid {user.gid}, and there is another."
            )
            findings.append(error("id-taken", user.origin, message, "Give the user that group's gid."))
        else:
            groups[user.name] = Group(name=user.name, gid=user.gid, sudo=False, origin=user.origin)
            gids.add(user.gid)
    return People(users, list(groups.values()))


def people_files(people: People) -> dict[str, SlurmFile]:
    users, groups = people.users, people.groups
    if not groups:
        return {}
    lines = {
        "passwd": [(f"{u.name}:*:{u.uid}:{u.gid}::{u.home}:{u.shell}", u.origin) for u in users],
        "group": [(f"{g.name}:*:{g.gid}:{','.join(people.members[g.name])}", g.origin) for g in groups],
        "sudoers": [(f"%#{g.gid} ALL=(ALL:ALL) NOPASSWD: ALL", g.origin) for g in groups if g.sudo],
        "authorized_keys": [(f"{u.name} {key}", u.origin) for u in users for key in u.keys],
    }
    return {f"{OURS}/{name}": SlurmFile.from_lines(each) for name, each in lines.items()}


def uids_in(files: SlurmFiles) -> dict[str, int]:
    """The users that `people_files` wrote."""
    passwd = files.get(f"{OURS}/passwd", SlurmFile("")).text
    return {name: int(uid) for name, uid in re.findall(r"(?m)^([^:\n]+):\*:(\d+):", passwd)}


def groups_in(files: SlurmFiles) -> dict[str, frozenset[str]]:
    """The same users, each with the groups that it is declared to be in."""
    groups: dict[str, frozenset[str]] = {}
    for name, members in re.findall(
        r"(?m)^([^:\n]+):\*:\d+:(.*)$", files.get(f"{OURS}/group", SlurmFile("")).text
    ):
        groups |= {user: groups.get(user, frozenset()) | {name} for user in members.split(",") if user}
    return groups


class _Reader:
    def __init__(self, fallback: Origin, findings: list[Finding]) -> None:
        self._fallback, self._findings = fallback, findings
        self._taken: dict[tuple[str, int], str] = {}

    def group(self, name: str, value: Value) -> Group | None:
        before = len(self._findings)
        self._name(name, value)
        gid = self._id(name, value, "gid", unique=True)
        group = Group(name=name, gid=gid, sudo=value.get("sudo").data is True, origin=self._at(value))
        return group if len(self._findings) == before else None

    def user(self, name: str, value: Value, declared: dict[str, Value]) -> User | None:
        before = len(self._findings)
        self._name(name, value)
        uid = self._id(name, value, "uid", unique=True)
        if not value.get("gid").is_null:
            gid = self._id(name, value, "gid", unique=False)
        elif (owner := self._taken.get(("gid", gid := uid), name)) != name:
            # Sharing a number by chance must not make someone a member, least of all of a sudo group.
            message = f"{name}'s own group would have gid {gid}, which is that of group {owner}."
            self._refuse("id-taken", value, message, "Change one of the two, or give the user a gid.")
        for group in value.get("groups").elements:
            if group.text not in declared:
                message = f"{name} is in group {group.text[:40]!r}, which is not declared."
                self._refuse("unknown-group", group, message, "Add it under groups, with a gid.")
        user = User(
            name=name,
            uid=uid,
            gid=gid,
            groups=tuple(group.text for group in value.get("groups").elements),
            home=self._path(value.get("home"), f"/home/{name}"),
            shell=self._path(value.get("shell"), "/bin/bash"),
            keys=tuple(self._key(name, key) for key in value.get("sshKeys").elements),
            origin=self._at(value),
        )
        return user if len(self._findings) == before else None

    def _name(self, name: str, value: Value) -> None:
        if name in SYSTEM:
            self._refuse("bad-name", value, f"{name} belongs to the image.", "Choose another name.")
        elif not NAME.fullmatch(name):
            fix = "Use up to 32 lower-case letters, digits, dots, dashes and underscores, a letter first."
            self._refuse("bad-name", value, f"{name[:40]!r} can't name a user or a group.", fix)

    def _id(self, name: str, owner: Value, key: str, *, unique: bool) -> int:
        value = owner.get(key)
        # By its text, since YAML reads 01001 as octal.
        number = id_in(value.text) or 0
        if not number:
            message = f"{name[:40]} needs a {key} from {_FIRST_ID} to {_LAST_ID}, other than nobody's."
            self._refuse("bad-id", owner if value.is_null else value, message, f"Write `{key}: 1001`, say.")
        elif unique and (first := self._taken.setdefault((key, number), name)) != name:
            self._refuse("id-taken", value, f"{first} has {key} {number} too.", "Give each its own.")
        return number

    def _path(self, value: Value, default: str) -> str:
        if value.text and not PATH.fullmatch(value.text):
            message = f"{value.text[:80]!r} is not a plain, absolute path."
            self._refuse("unsafe-value", value, message, f"Write one like {default}.")
        return value.text or default

    def _key(self, name: str, value: Value) -> str:
        # The text is never quoted back, since it may be a private key.
        if key := public_key(value.text):
            return key
        message = f"One of {name[:40]}'s sshKeys is not a whole public key."
        self._refuse("bad-ssh-key", value, message, "Paste the one line of a .pub file, with no options.")
        return ""

    def _at(self, value: Value) -> Origin:
        return value.origin or self._fallback

    def _refuse(self, id: str, value: Value, message: str, fix: str) -> None:
        self._findings.append(error(id, self._at(value), message, fix))


def id_in(text: str) -> int | None:
    """A uid or gid that is neither the image's nor nobody's."""
    number = int(text) if re.fullmatch(r"[1-9][0-9]{0,9}", text) else 0
    return number if _FIRST_ID <= number <= _LAST_ID and number not in _NOBODY else None


def public_key(line: str) -> str:
    """Without its comment. Empty unless the line is a whole key with no options."""
    found = _SSH_KEY.fullmatch(line.strip())
    return f"{found[1]} {found[2]}" if found and _is_whole(found[1], found[2]) else ""


def _is_whole(kind: str, encoded: str) -> bool:
    """A key is a row of fields, each after its length, of which the first is its kind."""
    try:
        blob = base64.b64decode(encoded)
    except ValueError:
        return False
    at = fields = 0
    while at < len(blob):
        at, fields = at + 4 + int.from_bytes(blob[at : at + 4]), fields + 1
    return at == len(blob) and fields > 1 and blob[4:].startswith(kind.encode())
