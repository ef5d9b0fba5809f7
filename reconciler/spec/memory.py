"""A tree held in memory, for tests and for trying an edit before it is written."""

import hashlib
from collections.abc import Mapping

from reconciler.spec.tree import TreeError, inside


class MemoryTree:
    def __init__(self, files: Mapping[str, str | bytes]) -> None:
        self._files = {
            inside(path): content.encode() if isinstance(content, str) else content
            for path, content in files.items()
        }
        self._below: dict[str, list[str]] = {}
        for path in sorted(self._files):
            parts = path.split("/")
            for depth in range(len(parts)):
                self._below.setdefault("/".join(parts[:depth]), []).append(path)

    def read(self, path: str) -> bytes:
        path = inside(path)
        if path not in self._files:
            raise TreeError("is a folder" if path in self._below else "does not exist")
        return self._files[path]

    def walk(self, folder: str) -> list[str]:
        try:
            return list(self._below.get(inside(folder), []))
        except TreeError:
            return []

    def fingerprint(self, path: str) -> str | None:
        try:
            path = inside(path)
        except TreeError:
            return None
        paths = [path] if path in self._files else self.walk(path)
        contents = [(each, self._files[each]) for each in paths]
        return hashlib.sha256(repr(contents).encode()).hexdigest() if contents else None
