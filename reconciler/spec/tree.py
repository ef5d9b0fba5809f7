"""Where specs are read from: a commit or a folder."""

import posixpath
from typing import Protocol

MAX_FILE_BYTES = 4 << 20


class TreeError(Exception):
    """A path can't be read. The message finishes the sentence "PATH ...", such as "does not exist"."""


class Tree(Protocol):
    """Paths are relative to the repository's root and use "/". Links that stay inside it are followed."""

    def read(self, path: str) -> bytes:
        """Raise `TreeError` if the file is missing, too large or outside the repository."""
        ...

    def walk(self, folder: str) -> list[str]:
        """Every file at any depth below `folder` ("" is the root), sorted; none if it is missing.

        May raise `TreeError` for a folder that is there and can't be listed.
        """
        ...

    def fingerprint(self, path: str) -> str | None:
        """A token that changes when the file or folder does, or None if nothing is there."""
        ...


def inside(path: str) -> str:
    """`path` without "." and "..", or `TreeError` if it leads out of the root."""
    normal = posixpath.normpath(path)
    if normal.startswith("/") or normal.split("/")[0] == "..":
        raise TreeError("is outside the repository")
    if "\0" in normal:
        raise TreeError("is not a file name")
    return "" if normal == "." else normal
