"""One cluster's spec at the commits of its branch. All of it is a cache of what Git has."""

import posixpath
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from reconciler.digest import digest
from reconciler.findings import Refusal
from reconciler.fleet.desired import History, folders_in
from reconciler.rollout.commits import Change, Side, change_between, digest_of
from reconciler.spec.entries import Entries, entries_of
from reconciler.spec.inputs import Inputs
from reconciler.spec.load import load_cluster
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.tree import Tree

_MOST_KEPT = 20_000
_MOST_ENTRIES = 4


@dataclass(frozen=True, slots=True)
class Version:
    # The digest of its entries. Empty if it can't be loaded.
    spec: str
    folder: str
    # Digests of the files that it was read from, and of those of them that are outside its folder.
    inputs: str = ""
    shared: str = ""
    smoke: str = field(default="", repr=False)


def load_version(tree: Tree, folder: str) -> tuple[Version, Entries, dict[str, str | None]]:
    """Also returns the fingerprints of what it has read."""
    inputs, entries, spec, smoke = Inputs(tree), {}, "", ""
    inputs.fingerprint(folder)
    try:
        loaded = load_cluster(inputs, folder)
        entries, smoke = entries_of(inputs, loaded), loaded.smoke
        spec = digest_of(entries)
    except Refusal:
        pass
    read = inputs.fingerprints()
    shared = {path: each for path, each in read.items() if path != folder}
    return Version(spec, folder, digest(read), digest(shared), smoke), entries, read


class Timeline:
    """Thread-safe, since every cluster after this one reads it."""

    def __init__(self, name: str, path: str, folder: str) -> None:
        self._name, self._path, self.folder = name, path, folder
        self._lock = threading.RLock()
        self._versions: dict[str, Version] = {}
        self._changes: dict[tuple[str, str], Change] = {}
        # The last that was loaded, with what it read, since most commits leave that as it is.
        self._last: tuple[Version, dict[str, str | None]] | None = None
        self._entries: dict[str, Entries] = {}

    def at(self, history: History, revision: str) -> Version:
        with self._lock:
            if len(self._versions) > _MOST_KEPT:
                self.forget()
            if revision not in self._versions:
                tree = history.tree(revision)
                if self._last and all(tree.fingerprint(path) == was for path, was in self._last[1].items()):
                    self._versions[revision] = self._last[0]
                else:
                    self._versions[revision] = self._load(tree)[0]
            return self._versions[revision]

    def entries(self, history: History, revision: str) -> Entries:
        with self._lock:
            known = self._entries.get(self.at(history, revision).spec)
            return self._load(history.tree(revision))[1] if known is None else known

    def sides(
        self, history: History, revisions: Sequence[str], is_trusted: Callable[[str], bool] = lambda _: True
    ) -> list[Side]:
        """The first revision may be empty, for a time before there was anything."""
        sides, last, readable = [], None, ("", "")
        with self._lock:
            for revision in revisions:
                version = self.at(history, revision) if revision else Version("", "")
                is_shared = last is not None and version.shared != last.shared
                if last is None or version.spec == readable[1] != "":
                    sides.append(Side(version.spec, {}, last is not None and not last.spec, is_shared))
                    readable = (revision, version.spec) if version.spec else readable
                elif version.spec and is_trusted(revision):
                    sides.append(
                        Side(version.spec, self._change(history, readable, revision), True, is_shared)
                    )
                    readable = revision, version.spec
                else:
                    sides.append(Side("", {}, version.inputs != last.inputs, is_shared))
                last = version
        return sides

    def forget(self) -> None:
        with self._lock:
            self._versions, self._changes, self._entries = {}, {}, {}

    def _change(self, history: History, before: tuple[str, str], revision: str) -> Change:
        key = before[1], self.at(history, revision).spec
        if key not in self._changes:
            old = self.entries(history, before[0]) if before[0] else {}
            self._changes[key] = change_between(old, self.entries(history, revision))
        return self._changes[key]

    def _load(self, tree: Tree) -> tuple[Version, Entries]:
        folder = self.folder
        if tree.fingerprint(posixpath.join(folder, CLUSTER_FILE)) is None:
            folder = folders_in(tree, self._path).get(self._name, [folder])[0]
        version, entries, read = load_version(tree, folder)
        self._last = version, read
        self._entries = dict([*self._entries.items()][1 - _MOST_ENTRIES :]) | {version.spec: entries}
        return version, entries
