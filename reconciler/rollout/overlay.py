"""One commit's files, with the edits of some later commits. Whoever uses them must see what they come to."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cache

from reconciler.digest import digest
from reconciler.spec.tree import Tree, TreeError

# Comparing takes quadratic time at worst. A longer file is taken whole.
_MOST_LINES = 5000


class Overlay:
    def __init__(self, base: Tree, commits: Sequence[tuple[Tree, Tree]]) -> None:
        """Each commit is a tree before it and one after it."""
        self._base, self._commits = base, commits
        self._edits, self._files = cache(self._edits_of), cache(self._read)

    def read(self, path: str) -> bytes:
        return self._files(path)

    def walk(self, folder: str) -> list[str]:
        files = {*self._base.walk(folder)}
        for before, after in self._edits(folder):
            old, new = {*before.walk(folder)}, {*after.walk(folder)}
            changed = {path for path in new if before.fingerprint(path) != after.fingerprint(path)}
            files = files - (old - new) | changed
        return sorted(files)

    def fingerprint(self, path: str) -> str | None:
        if not self._edits(path):
            return self._base.fingerprint(path)
        if files := self.walk(path):
            return digest([(each, self.fingerprint(each)) for each in files if each != path])
        with suppress(TreeError):
            return hashlib.sha256(self.read(path)).hexdigest()
        return None

    def _edits_of(self, path: str) -> list[tuple[Tree, Tree]]:
        return [(old, new) for old, new in self._commits if old.fingerprint(path) != new.fingerprint(path)]

    def _read(self, path: str) -> bytes:
        if not (edits := self._edits(path)):
            return self._base.read(path)
        # One that the last commit deletes is gone.
        edits[-1][1].read(path)
        text = _content(self._base, path)
        for before, after in edits:
            text = with_edit(text, _content(before, path), _content(after, path))
        return text


def with_edit(text: bytes, before: bytes, after: bytes) -> bytes:
    """The lines that turn `before` into `after`, taken out of `text` and put into it."""
    ours, old, new = (each.splitlines() for each in (text, before, after))
    if text == before or max(len(ours), len(old), len(new)) > _MOST_LINES:
        return after
    same = SequenceMatcher(None, old, ours).get_matching_blocks()
    where = {block.a + offset: block.b + offset for block in same for offset in range(block.size)}
    for verb, start, end, first, last in reversed(SequenceMatcher(None, old, new).get_opcodes()):
        if verb != "equal":
            gone = [where[each] for each in range(start, end) if each in where]
            above = next((where[each] + 1 for each in reversed(range(start)) if each in where), 0)
            for line in reversed(gone):
                del ours[line]
            at = gone[0] if gone else above
            ours[at:at] = new[first:last]
    return b"".join(line + b"\n" for line in ours)


def _content(tree: Tree, path: str) -> bytes:
    with suppress(TreeError):
        return tree.read(path)
    return b""
