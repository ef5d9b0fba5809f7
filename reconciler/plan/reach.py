"""Which clusters may read a changed file, told without loading them, so that a large fleet costs little.

A cluster reads its own folder, what a cluster.yaml names, and what a link leads to. Naming one too many
costs only time, so whatever is in doubt counts as reached.
"""

# pathlib would take as long as all the rest.
# ruff: noqa: PTH115, PTH116, PTH118, PTH120, PTH123, PTH208

import os
import posixpath
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

import yaml

from reconciler.spec.bases import CLUSTER_FILE
from reconciler.spec.folder import FolderTree
from reconciler.spec.tree import MAX_FILE_BYTES

# Links that lead in a circle give a folder ever more names.
_MOST_PATHS = 1000
# No spec is nested so deep, and the parser's time grows with the square of it.
_MOST_DEPTH = 1000


class Reach:
    """It looks only at the new files: where none that it reads has changed, the old ones said the same."""

    def __init__(self, tree: FolderTree, changed: Iterable[str], links: Iterable[str]) -> None:
        self._root = str(tree.root)
        self.changed: set[str] = set()
        self._holding_changes: set[str] = set()
        self._seen: dict[str, tuple[bool, set[str]]] = {}
        for path in changed:
            self._add(path)
        targets = {link: self._targets_of(link) for link in links}
        while newly := [link for link, some in targets.items() if any(map(self.touches, some))]:
            for link in newly:
                del targets[link]
                self._add(link)

    def touches(self, path: str) -> bool:
        """Whether that file or folder has changed, or a link on the way to it."""
        return path in self._holding_changes or not self.changed.isdisjoint(lineage(path))

    def concerns(self, cluster: str) -> bool:
        pending, visited = [cluster] if self.changed else [], {cluster}
        while pending:
            path = pending.pop()
            if path not in self._seen:
                self._seen[path] = self._look_at(path)
            is_reached, further = self._seen[path]
            if is_reached or len(visited) > _MOST_PATHS:
                return True
            pending += further - visited
            visited |= further
        return False

    def _look_at(self, path: str) -> tuple[bool, set[str]]:
        """Whether that file or folder is reached by a change, and else what it may name."""
        if self.touches(path):
            return True, set()
        if path.partition("/")[0] == ".." or path.startswith("/"):
            return False, set()
        try:
            starts = {".", *os.listdir(f"{self._root}/{path}")}
        except (OSError, ValueError):
            # An Argo CD Application names further files, from the repository's root.
            return b"valueFiles" in self._read(path), set()
        # Any text may be a path, so that a new key which names a file needs no mention here.
        texts = ["values.yaml", *_texts_in(self._read(f"{path}/{CLUSTER_FILE}"))]
        return False, {
            _join(path, each) for each in texts if ".." in each or each.partition("/")[0] in starts
        }

    def _read(self, path: str) -> bytes:
        """Nothing of it is shown, so this can do without the tree's slow checks of where a link leads."""
        try:
            status = os.stat(full := f"{self._root}/{path}")
            if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_FILE_BYTES:
                return b""
            with open(full, "rb", buffering=0) as file:
                return file.readall()
        except (OSError, ValueError):
            return b""

    def _targets_of(self, link: str) -> list[str]:
        """Its next hop, which may be a link that has changed, and its last."""
        full = f"{self._root}/{link}"
        try:
            hop = os.readlink(full)
        except OSError:
            return []
        ends = (os.path.join(os.path.dirname(full), hop), os.path.realpath(full))
        return [_join("", os.path.relpath(each, self._root)) for each in ends]

    def _add(self, path: str) -> None:
        # Git lists a repository within this one with a slash.
        self.changed.add(path.rstrip("/"))
        self._holding_changes.update(lineage(path))


def lineage(path: str) -> Iterator[str]:
    """The path and each folder above it, up to the root, which is ""."""
    yield path
    while path:
        path = path.rpartition("/")[0]
        yield path


def _join(folder: str, name: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, name))
    return "" if path == "." else path


def _texts_in(content: bytes) -> list[str]:
    """Its scalars, which takes a fraction of the time of reading it as a spec."""
    texts, depth = [], 0
    # A file that is broken was so before, and has nothing more read.
    with suppress(yaml.YAMLError):
        for event in iter(yaml.CBaseLoader(content).get_event, None):
            if isinstance(event, yaml.ScalarEvent):
                texts.append(event.value)
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            elif isinstance(event, yaml.CollectionStartEvent) and (depth := depth + 1) > _MOST_DEPTH:
                break
    return texts
