"""A tree with edits laid over it, so that they can be loaded before anything is written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from reconciler.spec.tree import Tree
from reconciler.upgrade.splices import Splice


@dataclass(frozen=True)
class Draft:
    base: Tree
    # With each file's own line ends and byte order mark.
    texts: Mapping[str, str] = field(default_factory=dict)

    def read(self, path: str) -> bytes:
        return self.texts[path].encode() if path in self.texts else self.base.read(path)

    def walk(self, folder: str) -> list[str]:
        added = (path for path in self.texts if not folder or path.startswith(f"{folder}/"))
        return sorted({*self.base.walk(folder), *added})

    def fingerprint(self, path: str) -> str | None:
        return self.texts[path] if path in self.texts else self.base.fingerprint(path)

    def text(self, path: str) -> str:
        return "" if self.fingerprint(path) is None else self.read(path).decode()

    def spliced(self, changes: Iterable[tuple[str, Splice]]) -> "Draft":
        """Of splices that overlap, the first is made."""
        texts = dict(self.texts)
        by_file: dict[str, list[Splice]] = {}
        for path, splice in dict.fromkeys(changes):
            by_file.setdefault(path, []).append(splice)
        for path, splices in by_file.items():
            text, parts, done = self.text(path), [], 0
            for splice in sorted(splices, key=lambda each: each.start):
                if splice.start >= done:
                    parts += [text[done : splice.start], splice.text]
                    done = splice.end
            texts[path] = "".join([*parts, text[done:]])
        return Draft(self.base, texts)
