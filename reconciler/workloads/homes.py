"""Making thousands of home folders at once. A pod's own script runs a program for each, which takes 3 ms."""

import base64
import gzip
import tarfile
import time
from functools import lru_cache

from reconciler.render.people import OURS
from reconciler.slurm.files import SlurmFile, SlurmFiles

_MANY = 300
# Only the missing ones are named, so no folder that is there is touched. files.sh makes any that are left.
_MAKE = f"""{{lines}} | cut -d: -f6 |
    while read -r home; do [ -e "$home" ] || [ -L "$home" ] || echo "$home"; done >"$tree/..homes"
[ ! -w /etc ] || [ "$(wc -l <"$tree/..homes")" -lt {_MANY} ] || printf %s {{archive}} | base64 -d | gzip -d |
    tar -xpP --numeric-owner --same-order --no-recursion -T "$tree/..homes" 2>/dev/null || :
rm "$tree/..homes\""""


def make_homes(files: SlurmFiles) -> str:
    """Shell, for once these files are in "$tree"."""
    return make_homes_of(files.get(f"{OURS}/passwd", SlurmFile("")).text, f'cat "$tree/{OURS}/passwd"')


def make_homes_of(passwd: str, lines: str) -> str:
    """`lines` is a command that prints `passwd` in the pod, where "$tree" is a folder to work in."""
    return _MAKE.format(lines=lines, archive=_archive(passwd)) if passwd.count("\n") >= _MANY else ""


@lru_cache(1)
def _archive(passwd: str) -> str:
    headers: dict[str, bytes] = {}
    now = int(time.time())
    for _, _, uid, gid, _, home, _ in (line.split(":") for line in passwd.splitlines()):
        folder = tarfile.TarInfo(home)
        folder.type, folder.mode, folder.uid, folder.gid = tarfile.DIRTYPE, 0o750, int(uid), int(gid)
        folder.mtime = now
        headers.setdefault(home, folder.tobuf(tarfile.GNU_FORMAT))
    return base64.b64encode(gzip.compress(b"".join(headers.values()) + bytes(1024), 3)).decode()
