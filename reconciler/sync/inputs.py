"""A tree that notes what a pass reads, so that a commit which touches none of it needs no pass."""

from reconciler.spec.tree import Tree


class Inputs:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read: dict[str, str | None] = {}

    def read(self, path: str) -> bytes:
        self.fingerprint(path)
        return self._tree.read(path)

    def walk(self, folder: str) -> list[str]:
        self.fingerprint(folder)
        return self._tree.walk(folder)

    def fingerprint(self, path: str) -> str | None:
        self._read[path] = self._tree.fingerprint(path)
        return self._read[path]

    def differ_in(self, tree: Tree) -> bool:
        return any(tree.fingerprint(path) != was for path, was in list(self._read.items()))
