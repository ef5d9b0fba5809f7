"""A tree that notes what a pass reads, so that a commit which touches none of it needs no pass."""

from reconciler.spec.tree import Tree


class Inputs:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._read: dict[str, str | None] = {}

    def read(self, path: str) -> bytes:
        self._note(path)
        return self._tree.read(path)

    def walk(self, folder: str) -> list[str]:
        self._note(folder)
        return self._tree.walk(folder)

    def fingerprint(self, path: str) -> str | None:
        self._note(path)
        return self._tree.fingerprint(path)

    def _note(self, path: str) -> None:
        """A folder's fingerprint stands for all that is in it."""
        parts = path.split("/")
        above = ("/".join(parts[: depth + 1]) for depth in range(len(parts)))
        if ".." in parts or self._read.keys().isdisjoint(above):
            self._read[path] = self._tree.fingerprint(path)

    def fingerprints(self) -> dict[str, str | None]:
        """Of all that has been read so far."""
        return dict(self._read)

    def differ_in(self, tree: Tree) -> bool:
        return any(tree.fingerprint(path) != was for path, was in list(self._read.items()))
