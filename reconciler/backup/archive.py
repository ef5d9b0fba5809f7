"""The backup file: a tar archive of a manifest and then each part, which is checked whole before any use."""

import gzip
import hashlib
import io
import os
import tarfile
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import IO

from pydantic import TypeAdapter

from reconciler.findings import Trouble
from reconciler.state.stored import Model, Newer, Stored

_MANIFEST = "manifest.json"
# Of the manifest and of the keys, which are read into memory.
_MOST_TEXT = 4 << 20
_PIECE = 32 * 1024
DAMAGE = (tarfile.TarError, zlib.error, EOFError, ValueError, gzip.BadGzipFile)


class Part(StrEnum):
    KEYS = "keys"
    STATE = "state"
    DATABASE = "database"


_FILES = {Part.KEYS: "keys.json", Part.STATE: "state.tar.gz", Part.DATABASE: "database.sql.gz"}

# By name, each Secret's `data`.
Keys = dict[str, dict[str, str]]


class Entry(Model):
    size: int
    sha256: str
    # In words, and the release of Slurm that wrote it.
    holds: str
    slurm: str = ""


class Manifest(Stored):
    name: str
    # Slurm's ClusterName.
    cluster: str
    revision: str
    taken_at: str
    parts: dict[Part, Entry]


@dataclass(frozen=True)
class Backup:
    manifest: Manifest
    files: Mapping[Part, IO[bytes]]

    def pieces(self, part: Part) -> Iterator[bytes]:
        return _pieces(self.files[part])

    @property
    def keys(self) -> Keys:
        return TypeAdapter(Keys).validate_json(b"".join(self.pieces(Part.KEYS)))


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(partial(file.read, _PIECE), b"")


def entry_for(file: IO[bytes], holds: str, slurm: str = "") -> Entry:
    sha256 = hashlib.sha256()
    for piece in _pieces(file):
        sha256.update(piece)
    return Entry(size=file.tell(), sha256=sha256.hexdigest(), holds=holds, slurm=slurm)


def require_whole(part: Part, file: IO[bytes]) -> None:
    """A checksum can't tell that a part was cut short before it was summed."""
    file.seek(0)
    if part is Part.KEYS:
        try:
            TypeAdapter(Keys).validate_json(file.read(_MOST_TEXT))
        except ValueError:
            # pydantic would quote them.
            raise ValueError("its keys can't be read") from None
        return
    with gzip.open(file) as content:
        if part is Part.STATE:
            with tarfile.open(fileobj=content, mode="r|") as folder:
                if "job_state" not in folder.getnames():
                    raise ValueError("its state has no queue")
        end = b""
        while piece := content.read(_PIECE):
            end = (end + piece)[-200:]
    if part is Part.DATABASE and b"-- Dump completed" not in end:
        raise ValueError("the dump of its database is cut short")


def write(path: Path, backup: Backup) -> None:
    """Only its owner can read it. It gets its name once it has been read back, and replaces no other."""
    members: dict[str, IO[bytes]] = {_MANIFEST: io.BytesIO(backup.manifest.dump().encode())}
    members |= {_FILES[part]: file for part, file in backup.files.items()}
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                for name, content in members.items():
                    member = tarfile.TarInfo(name)
                    member.size, member.mode = content.seek(0, os.SEEK_END), 0o600
                    content.seek(0)
                    archive.addfile(member, content)
            file.flush()
            os.fsync(descriptor)
        with opened(Path(draft), "The new backup"):
            require_free(path)
        Path(draft).rename(path)
    finally:
        Path(draft).unlink(missing_ok=True)


def require_free(path: Path) -> None:
    if path.exists():
        raise Trouble(f"{path} is there already.", "A backup replaces no file, so give it a new name.")


@contextmanager
def opened(path: Path, called: str = "") -> Iterator[Backup]:
    """Raises `Trouble` unless every part is as the manifest says."""
    called, fix = called or str(path), "Nothing was changed."
    try:
        archive = tarfile.open(path, "r:")  # noqa: SIM115
    except OSError as why:
        raise Trouble(f"{called} can't be read: {why.strerror}.") from None
    except DAMAGE:
        fix = "If it was compressed or encrypted, undo that first."
        raise Trouble(f"{called} is not a file that `slurmcd backup` wrote.", fix) from None
    with archive:
        try:
            backup = _checked(archive)
        except Newer:
            raise Trouble(f"{called} was written by a newer slurmcd.", "Upgrade slurmcd.") from None
        except DAMAGE as why:
            raise Trouble(f"{called} is damaged: {why}.", fix) from None
        yield backup


def _checked(archive: tarfile.TarFile) -> Backup:
    def member(name: str) -> IO[bytes]:
        found = archive.getmember(name) if name in archive.getnames() else None
        if not (found and found.isfile() and (content := archive.extractfile(found))):
            raise ValueError(f"it has no {name}")
        return content

    text = member(_MANIFEST).read(_MOST_TEXT)
    try:
        manifest = Manifest.load(text)
    except Newer:
        raise
    except ValueError:
        raise ValueError(f"its {_MANIFEST} can't be read") from None
    files = {part: member(_FILES[part]) for part in manifest.parts}
    for part, entry in manifest.parts.items():
        if entry_for(files[part], entry.holds, entry.slurm) != entry:
            raise ValueError(f"its {_FILES[part]} does not have its checksum")
        require_whole(part, files[part])
    return Backup(manifest, files)
