"""Which clusters may read a changed file, told without loading them, so that a large fleet costs little.

A cluster reads its own folder, what a cluster.yaml names, and what a link leads to. Naming one too many
costs only time, so whatever is in doubt counts as reached.
"""

import os
import posixpath
from collections.abc import Iterable, Iterator

from reconciler.findings import Refusal
from reconciler.spec.bases import CLUSTER_FILE, names_in
from reconciler.spec.folder import FolderTree
from reconciler.spec.tree import MAX_FILE_BYTES
from reconciler.spec.value import NULL, Value
from reconciler.spec.yamlfile import parse_yaml


class Reach:
    """It looks only at the new files: where none that it reads has changed, the old ones said the same."""

    def __init__(self, tree: FolderTree, changed: Iterable[str], links: Iterable[str]) -> None:
        self._root = str(tree.root)
        self.changed: set[str] = set()
        self._holding_changes: set[str] = set()
        self._seen: dict[str, tuple[bool, list[str]]] = {}
        for path in changed:
            self._add(path)
        targets = {link: self._targets_of(link) for link in links}
        while newly := [
            link
            for link, some in targets.items()
            if link not in self.changed and any(map(self.touches, some))
        ]:
            for link in newly:
                self._add(link)

    def touches(self, path: str) -> bool:
        """Whether that file or folder has changed, or a link on the way to it."""
        return path in self._holding_changes or not self.changed.isdisjoint(lineage(path))

    def concerns(self, cluster: str) -> bool:
        pending, visited = [cluster] if self.changed else [], {cluster}
        while pending:
            folder = pending.pop()
            if folder not in self._seen:
                self._seen[folder] = self._look_at(folder)
            is_reached, bases = self._seen[folder]
            if is_reached:
                return True
            pending += set(bases) - visited
            visited.update(bases)
        return False

    def _look_at(self, folder: str) -> tuple[bool, list[str]]:
        """Whether the folder itself reads a change, and its bases."""
        if self.touches(folder):
            return True, []
        written = self._written_in(folder)
        # Any text may be a path, so that a new key which names a file needs no mention here.
        named = [_join(folder, text) for text in _texts(written) if ".." in text]
        values = [each.text for each in names_in(written.get("values"))] or ["values.yaml"]
        # An Argo CD Application names further files, from the repository's root.
        names_more = any("valueFiles" in self._text(_join(folder, each)) for each in values)
        bases = [_join(folder, each.text) for each in names_in(written.get("extends"))]
        return names_more or any(map(self.touches, named)), bases

    def _written_in(self, folder: str) -> Value:
        path = _join(folder, CLUSTER_FILE)
        try:
            return parse_yaml(path, self._text(path))[0]
        except Refusal:
            return NULL  # It was as broken before, and reads nothing more.

    def _text(self, path: str) -> str:
        """Never shown, so this can do without the tree's slow checks of where a link leads."""
        full = f"{self._root}/{path}"
        if path.startswith(("/", "../")) or not os.path.isfile(full):  # noqa: PTH113 (Path is slower)
            return ""
        try:
            with open(full, "rb") as file:  # noqa: PTH123
                return file.read(MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")
        except OSError:
            return ""

    def _targets_of(self, link: str) -> list[str]:
        """Its next hop, which may be a link that has changed, and its last."""
        full = f"{self._root}/{link}"
        try:
            hop = os.readlink(full)  # noqa: PTH115
        except OSError:
            return []
        ends = (os.path.join(os.path.dirname(full), hop), os.path.realpath(full))  # noqa: PTH118, PTH120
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


def _texts(value: Value) -> Iterator[str]:
    yield value.text
    for each in (*value.entries.values(), *value.elements):
        yield from _texts(each)
