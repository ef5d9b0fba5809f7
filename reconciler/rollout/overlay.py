"""One commit's files, with those that some later commits have changed."""

from collections.abc import Sequence

from reconciler.digest import digest
from reconciler.spec.tree import Tree


class Overlay:
    def __init__(self, base: Tree, changes: Sequence[tuple[Tree, Tree]]) -> None:
        """Each change is a tree before it and one after it. The last to touch a file gives it whole."""
        self._base, self._changes = base, changes

    def read(self, path: str) -> bytes:
        return self._tree_of(path).read(path)

    def walk(self, folder: str) -> list[str]:
        files = {*self._base.walk(folder)}
        for before, after in self._changes:
            if before.fingerprint(folder) != after.fingerprint(folder):
                old, new = {*before.walk(folder)}, {*after.walk(folder)}
                changed = {path for path in new if before.fingerprint(path) != after.fingerprint(path)}
                files = files - (old - new) | changed
        return sorted(files)

    def fingerprint(self, path: str) -> str | None:
        tree = self._tree_of(path)
        if tree is self._base:
            return tree.fingerprint(path)
        if files := self.walk(path):
            return digest([(each, self._tree_of(each).fingerprint(each)) for each in files])
        return None if tree.walk(path) else tree.fingerprint(path)

    def _tree_of(self, path: str) -> Tree:
        changed = (
            after
            for before, after in reversed(self._changes)
            if before.fingerprint(path) != after.fingerprint(path)
        )
        return next(changed, self._base)
