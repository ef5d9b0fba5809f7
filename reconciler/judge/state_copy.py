"""A copy of slurmctld's saved state, with no script, no environment and no address of a real host."""

import base64
import gzip
import ipaddress
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from reconciler.findings import Trouble
from reconciler.shell import Shell

# Not the jobs' folders, which hold users' scripts and environments; nor triggers, federations or burst
# buffers, which would act on the world.
_FILES = ("job_state", "node_state", "part_state", "resv_state", "clustername")
# About 500,000 jobs.
MAX_BYTES = 512 * 1024 * 1024

# slurmctld unlinks a file for a moment as it saves the next.
_READ = """cd {folder} && command -v gzip base64 >/dev/null || exit
for name in {names}; do
  [ -e $name ] || [ ! -e $name.new ] || sleep 0.1
  [ -e $name ] || continue
  exec 3<$name && about=$(stat -L -c '%s %Y' /dev/fd/3) || exit
  echo "@$name $about"
  [ ${{about% *}} -gt {most} ] || gzip -1 <&3 | base64
done"""
# Each ends a string that may be an IPv4 or an IPv6 address. They start with a literal, to be found quickly.
_ADDRESS_ENDS = (re.compile(rb"\.\d{1,3}\.\d{1,3}\.\d{1,3}\0"), re.compile(rb":[0-9a-f]*:[0-9a-f:]*\0"))
# A record has the command that submitted its job or step, which may hold a script or a secret.
_COMMAND_LINES = [re.compile(name + rb" [^\0]*") for name in (b"sbatch", b"srun", b"salloc")]


@dataclass(frozen=True)
class StateCopy:
    # Compressed and in base64, by name.
    files: dict[str, str]
    # When the jobs were saved, by the controller's clock.
    saved_at: int
    stamp: str

    def restoring(self, *, without: Iterable[str] = ()) -> str:
        """Shell that writes it to the folder `state`."""
        names = self.files.keys() - set(without)
        writes = [f"printf %s {self.files[name]} | base64 -d | gzip -d >state/{name}" for name in names]
        return "\n".join(["mkdir state", *writes])


def copy_state(
    shell: Shell, folder: str, *, hosts: Iterable[str] = (), people: Iterable[str] = ()
) -> StateCopy:
    """`hosts` are the names, other than their own, by which the live controller reaches its nodes.

    `people` are reservations' lists of users or groups. A scratch Slurm knows none of them, and would drop
    those reservations, so they become root's.
    """
    names = {"node_state": hosts, "resv_state": people}
    before = stamp(shell, folder)
    result = shell.run(_READ.format(folder=shlex.quote(folder), names=" ".join(_FILES), most=MAX_BYTES), 120)
    if result.code:
        raise Trouble(f"slurmctld's state can't be copied: {result.err.strip() or 'there is no gzip'}.")
    files, saved_at = {}, 0
    for name, size, time, text in re.findall(r"(?m)^@(\w+) (\d+) (\d+)\n([^@]*)", result.out):
        if int(size) > MAX_BYTES:
            raise Trouble(f"Slurm's {name} is over the replay's limit of {MAX_BYTES >> 20} MiB.")
        try:
            data = scrubbed(gzip.decompress(base64.b64decode(text)), names.get(name, ()))
        except (ValueError, OSError, EOFError):
            raise Trouble(f"The copy of Slurm's {name} arrived damaged.") from None
        files[name] = base64.b64encode(gzip.compress(data, 1)).decode()
        saved_at = int(time) if name == "job_state" else saved_at
    return StateCopy(files, saved_at, before)


def stamp(shell: Shell, folder: str) -> str:
    """It changes whenever slurmctld saves its jobs, its nodes or its reservations."""
    return shell.run(f"cd {shlex.quote(folder)} && stat -c %y job_state node_state resv_state").out


def scrubbed(data: bytes, names: Iterable[str] = ()) -> bytes:
    """Of the same length, so that nothing need be known of the format but how it packs a string.

    That is as four bytes of length, the text, and a NUL. Addresses and `names` become 0, which is this host.
    """
    for pattern in _COMMAND_LINES:
        data = pattern.sub(lambda match: b" " * len(match[0]), data)
    edited = bytearray(data)
    for pattern, nowhere in zip(_ADDRESS_ENDS, (b"0", b"::"), strict=True):
        for match in pattern.finditer(data):
            end = match.end()
            # The last byte of a short string's length follows a NUL.
            start = data.rfind(b"\0", 0, match.start()) + 2
            if data[start - 4 : start] == (end - start).to_bytes(4) and _is_address(data[start : end - 1]):
                edited[start:end] = nowhere.ljust(end - start, b"\0")
    for name in (each.encode() + b"\0" for each in names if not _is_address(each.encode())):
        length = len(name).to_bytes(4)
        edited = edited.replace(length + name, length + b"0".ljust(len(name), b"\0"))
    return bytes(edited)


def _is_address(text: bytes) -> bool:
    try:
        ipaddress.ip_address(text.decode())
    except ValueError:
        return False
    return True
