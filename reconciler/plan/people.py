"""Changes of users and groups. They are read from the files that pods get, which a stored release has too."""

import base64
import hashlib
from collections.abc import Iterator

from reconciler.plan.words import changes_of
from reconciler.render.people import OURS, groups_in
from reconciler.slurm.files import SlurmFiles

PEOPLES_FILES = tuple(f"{OURS}/{name}" for name in ("passwd", "group", "sudoers", "authorized_keys"))


def people_changes(old: SlurmFiles, new: SlurmFiles, changed: list[str]) -> Iterator[str]:
    if any(name in PEOPLES_FILES for name in changed):
        yield from changes_of(_people(old), _people(new))


def _people(files: SlurmFiles) -> dict[str, dict[str, str]]:
    passwd, group, sudoers, keys = (
        files[name].text.splitlines() if name in files else [] for name in PEOPLES_FILES
    )
    with_sudo, groups = {line.partition(" ")[0] for line in sudoers}, groups_in(files)
    fingerprints: dict[str, list[str]] = {}
    for user, _, key in _rows(keys, " ", 3):
        fingerprints.setdefault(user, []).append(_fingerprint(key))
    found = {
        f"group {name}": {"gid": gid, "sudo": "yes" if f"%#{gid}" in with_sudo else ""}
        for name, _, gid, _ in _rows(group, ":", 4)
    }
    for name, _, uid, gid, _, home, shell in _rows(passwd, ":", 7):
        found[f"user {name}"] = {
            "uid": uid,
            "gid": gid,
            "groups": ",".join(sorted(groups.get(name, ()))),
            "home": home,
            "shell": shell,
            "SSH keys": ",".join(sorted(fingerprints.get(name, ()))),
        }
    return found


def _rows(lines: list[str], separator: str, width: int) -> list[list[str]]:
    """Files that were found in a cluster may have been edited there."""
    return [row for line in lines if len(row := line.split(separator)) == width]


def _fingerprint(key: str) -> str:
    """As `ssh-keygen -l` prints it."""
    try:
        blob = base64.b64decode(key)
    except ValueError:
        return "(unreadable)"
    return f"SHA256:{base64.b64encode(hashlib.sha256(blob).digest()).decode().rstrip('=')}"
