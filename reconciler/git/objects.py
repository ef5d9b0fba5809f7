"""Reads objects through one long-lived `git cat-file`, so that a new commit costs no process."""

import contextlib
import subprocess
import threading
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from reconciler.git.process import GitRunner

CACHE_BYTES = 16 << 20
# Roughly what Python needs to hold one cached object, or one entry of a folder, beyond its bytes.
_OVERHEAD = 250

Kind = Literal["file", "folder", "link", "submodule"]
_KINDS: dict[bytes, Kind] = {b"40000": "folder", b"120000": "link", b"160000": "submodule"}


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    id: str


class Damaged(Exception):
    """An object is missing from the mirror, or can't be read."""


class TooLarge(Exception):
    pass


class Objects:
    """Thread-safe. What an id names never changes, so the cache serves every commit."""

    def __init__(self, git: GitRunner) -> None:
        self._git = git
        self._git_dir = Path()
        self._lock = threading.RLock()
        self._stack = contextlib.ExitStack()
        self._reader: subprocess.Popen[bytes] | None = None
        self._cache: OrderedDict[str, tuple[bytes | dict[str, Entry], int]] = OrderedDict()
        self._cached_bytes = 0

    def reopen(self, git_dir: Path) -> None:
        with self._lock:
            self.close()
            self._git_dir = git_dir

    def close(self) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._reader = None
            self._stack.close()

    def data(self, id: str, limit: int) -> bytes:
        with self._lock:
            found = self._recall(id)
            if not isinstance(found, bytes):
                found = self._read(id, limit)
                self._remember(id, found, len(found))
            if len(found) > limit:
                raise TooLarge
            return found

    def folder(self, id: str, limit: int) -> dict[str, Entry]:
        with self._lock:
            found = self._recall(id)
            if not isinstance(found, dict):
                data = self._read(id, limit)
                found = _parse_folder(data, len(id) // 2)
                self._remember(id, found, len(data) + _OVERHEAD * len(found))
            return found

    def _recall(self, id: str) -> bytes | dict[str, Entry] | None:
        if id not in self._cache:
            return None
        self._cache.move_to_end(id)
        return self._cache[id][0]

    def _remember(self, id: str, value: bytes | dict[str, Entry], size: int) -> None:
        self._cache[id] = value, size + _OVERHEAD
        self._cached_bytes += size + _OVERHEAD
        while self._cached_bytes > CACHE_BYTES and len(self._cache) > 1:
            self._cached_bytes -= self._cache.popitem(last=False)[1][1]

    def _read(self, id: str, limit: int) -> bytes:
        if self._reader is None or self._reader.poll() is not None:
            self.close()
            self._reader = self._stack.enter_context(self._git.start(self._git_dir, "cat-file", "--batch"))
        requests, answers = self._reader.stdin, self._reader.stdout
        assert requests and answers
        try:
            requests.write(f"{id}\n".encode())
            requests.flush()
            _, _, size = answers.readline().split()
        except (OSError, ValueError):
            self.close()
            raise Damaged from None
        if int(size) > limit:
            self.close()  # Cheaper than reading it to its end.
            raise TooLarge
        data = answers.read(int(size))
        if answers.read(1) != b"\n":
            self.close()
            raise Damaged
        return data


def _parse_folder(data: bytes, id_bytes: int) -> dict[str, Entry]:
    """A tree object is a run of: mode, space, name, NUL, binary id."""
    entries = {}
    start = 0
    while (end := data.find(b"\0", start)) >= 0:
        mode, _, name = data[start:end].partition(b" ")
        start = end + 1 + id_bytes
        kind = _KINDS.get(mode.lstrip(b"0"), "file")
        entries[name.decode(errors="replace")] = Entry(kind, data[end + 1 : start].hex())
    return entries
