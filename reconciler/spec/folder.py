"""A tree over a directory, which never reads outside it."""

import hashlib
import os
import posixpath
import stat
from collections.abc import Iterator
from pathlib import Path

from reconciler.spec.tree import MAX_FILE_BYTES, TreeError, inside


class FolderTree:
    def __init__(self, root: Path | str) -> None:
        self.root = Path(root).resolve()

    def read(self, path: str) -> bytes:
        real = self._real(path)
        try:
            status = real.stat()
            if stat.S_ISDIR(status.st_mode):
                raise TreeError("is a folder")
            if not stat.S_ISREG(status.st_mode):
                raise TreeError("is not a regular file")
            if status.st_size > MAX_FILE_BYTES:
                raise TreeError(f"is larger than {MAX_FILE_BYTES >> 20} MiB")
            return real.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            raise TreeError("does not exist") from None
        except OSError as problem:
            raise TreeError(f"can't be read ({problem.strerror})") from None

    def walk(self, folder: str) -> list[str]:
        real = self._folder(folder)
        return sorted(self._walk(inside(folder), real)) if real else []

    def fingerprint(self, path: str) -> str | None:
        try:
            if not os.path.lexists(self.root / inside(path)):
                return None
        except TreeError:
            return None
        # As in Git, a folder with no files in it is nothing.
        stamps = [(each, self._stamp(each)) for each in (self.walk(path) if self._folder(path) else [path])]
        return hashlib.sha256(repr(stamps).encode()).hexdigest() if stamps else None

    def _stamp(self, path: str) -> str:
        try:
            return hashlib.sha256(self.read(path)).hexdigest()
        except TreeError as problem:
            return str(problem)

    def _real(self, path: str) -> Path:
        real = Path(os.path.realpath(self.root / inside(path)))
        if not real.is_relative_to(self.root):
            raise TreeError("is a link that leads outside the repository")
        if ".git" in real.relative_to(self.root).parts:
            raise TreeError("is outside the repository, in Git's own folder")
        return real

    def _folder(self, path: str) -> Path | None:
        try:
            real = self._real(path)
            return real if real.is_dir() else None
        except (TreeError, OSError):
            return None

    def _walk(self, folder: str, real: Path) -> Iterator[str]:
        # What can't be entered is listed as a file, so that reading it says why. A link to a folder is not
        # followed from within another, which rules out loops.
        pending = [(folder, str(real), False)]
        while pending:
            parent, directory, linked = pending.pop()
            try:
                entries = [entry for entry in os.scandir(directory) if entry.name != ".git"]
            except OSError:
                yield parent
                continue
            for entry in entries:
                path = posixpath.join(parent, entry.name)
                if entry.is_dir(follow_symlinks=False):
                    pending.append((path, entry.path, linked))
                elif entry.is_symlink() and not linked and (target := self._folder(path)):
                    pending.append((path, str(target), True))
                else:
                    yield path
