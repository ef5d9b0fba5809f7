"""A commit's files, read with no checkout. Nothing here touches the file system, so no link can lead out."""

import hashlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from reconciler.findings import Trouble
from reconciler.git.history import Authorship, authorship_in
from reconciler.git.objects import Damaged, Entry, Objects, TooLarge
from reconciler.spec.tree import MAX_FILE_BYTES, TreeError

MAX_ENTRIES = 200_000
MAX_DEPTH = 64
MAX_LINKS = 40
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"

T = TypeVar("T")


class _Missing(TreeError):
    def __init__(self) -> None:
        super().__init__("does not exist")


class CommitTree:
    """A thread-safe `Tree`. Any method raises `Trouble` if the mirror is damaged and can't be mended."""

    def __init__(self, objects: Objects, revision: str, mend: Callable[[], None]) -> None:
        self.revision = revision
        self._objects = objects
        self._mend = mend

    def at(self, revision: str) -> "CommitTree":
        """Another commit of the same mirror."""
        return CommitTree(self._objects, revision, self._mend)

    def authorship(self) -> Authorship | None:
        try:
            return authorship_in(self._load(self._objects.data, self.revision))
        except TreeError:
            return None

    def read(self, path: str) -> bytes:
        entry, _ = self._resolve(path)
        if entry.kind == "folder":
            raise TreeError("is a folder")
        data = self._load(self._objects.data, entry.id)
        if data.startswith(_LFS_POINTER):
            raise TreeError("is kept in Git LFS, which slurmcd does not fetch")
        return data

    def walk(self, folder: str) -> list[str]:
        """A submodule, or a link that can't be followed, is listed too, so that reading it says why."""
        try:
            entry, real = self._resolve(folder)
        except _Missing:
            return []
        if entry.kind != "folder":
            return []
        return sorted(path for path, _ in self._files(folder, entry, real))

    def fingerprint(self, path: str) -> str | None:
        try:
            entry, real = self._resolve(path)
            if entry.kind != "folder":
                return entry.id
            # A folder's id says nothing of what its links point at.
            ids = [entry.id, *(file.id for _, file in self._files(path, entry, real))]
        except _Missing:
            return None
        except TreeError as error:
            return str(error)
        return hashlib.sha256("".join(ids).encode()).hexdigest()

    def _files(self, folder: str, top: Entry, real: str) -> Iterator[tuple[str, Entry]]:
        prefix = "".join(f"{part}/" for part in folder.split("/") if part not in ("", "."))
        pending: list[tuple[str, Entry, tuple[str, ...]]] = [(prefix, top, (real,))]
        seen = 0
        while pending:
            prefix, parent, trail = pending.pop()
            entries = self._load(self._objects.folder, parent.id)
            seen += len(entries)
            if seen > MAX_ENTRIES or len(trail) > MAX_DEPTH:
                raise TreeError(f"holds more than {MAX_ENTRIES:,} files or {MAX_DEPTH} levels of folders")
            for name, entry in entries.items():
                real = f"{trail[-1]}/{name}"
                if entry.kind == "link":
                    try:
                        entry, real = self._resolve(real[1:])
                    except TreeError:
                        yield prefix + name, entry
                        continue
                if entry.kind != "folder":
                    yield prefix + name, entry
                elif real not in trail:
                    pending.append((f"{prefix}{name}/", entry, (*trail, real)))

    def _resolve(self, path: str) -> tuple[Entry, str]:
        """The file or folder at `path`, and its own path, such as "/a/b", once links are followed."""
        if path.startswith("/"):
            raise TreeError("is outside the repository")
        trail = [("", self._root())]
        ahead = path.split("/")[::-1]
        links = 0
        while ahead:
            name = ahead.pop()
            real, parent = trail[-1]
            if name in ("", "."):
                continue
            if parent.kind != "folder":
                raise _Missing
            if name == "..":
                trail.pop()
                if not trail:
                    raise TreeError(f"{'is a link that leads' if links else 'is'} outside the repository")
                continue
            entry = self._load(self._objects.folder, parent.id).get(name)
            if entry is None:
                raise _Missing
            if entry.kind == "submodule":
                raise TreeError(f"is in the submodule {f'{real}/{name}'[1:]}, which slurmcd does not fetch")
            if entry.kind != "link":
                trail.append((f"{real}/{name}", entry))
                continue
            links += 1
            if links > MAX_LINKS:
                raise TreeError("is a loop of links")
            target = self._load(self._objects.data, entry.id).decode(errors="replace")
            if target.startswith("/"):
                raise TreeError("is a link that leads outside the repository")
            ahead += target.split("/")[::-1]
        return trail[-1][1], trail[-1][0]

    def _root(self) -> Entry:
        commit = self._load(self._objects.data, self.revision)
        return Entry("folder", commit[len("tree ") : commit.index(b"\n")].decode())

    def _load(self, read: Callable[[str, int], T], id: str) -> T:
        try:
            try:
                return read(id, MAX_FILE_BYTES)
            except Damaged:
                self._mend()
                return read(id, MAX_FILE_BYTES)
        except TooLarge:
            raise TreeError(f"is larger than {MAX_FILE_BYTES >> 20} MiB") from None
        except Damaged:
            raise Trouble(f"Commit {self.revision[:7]} is no longer in the repository.") from None
