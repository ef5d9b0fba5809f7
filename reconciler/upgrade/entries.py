"""A YAML map as entries that can be moved, each with its comments and its text as it was typed.

splices.py changes a value where it stands. This is for changing where keys stand. A map is taken apart only
when a path leads through it, and the rest is copied line by line.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reconciler.spec.value import Value
from reconciler.upgrade.outline import Node, Outline
from reconciler.upgrade.splices import block_text, flow_text, quoted, string_text

Path = tuple[str, ...]
_MERGE = "<<"
_BREAK = re.compile("\r\n|\n")
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))#[^\r\n]*")


@dataclass(eq=False)
class Entry:
    key: str
    # Comments and empty lines above it, and comments indented below it. Neither has the entry's margin.
    above: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    # Its value as written, or else a new one.
    node: Node | None = None
    value: Value | None = None
    # Where its key stands, if it has lines of its own.
    written_key: Node | None = None
    # Once it is taken apart: its entries, what follows its colon, and how far they are indented.
    entries: "list[Entry] | None" = None
    head: str = ""
    step: int = 0
    is_retired: bool = False
    # An entry was moved out of it, so it goes if none is left.
    has_lost: bool = False

    @property
    def is_map(self) -> bool:
        return self.entries is not None or (self.node is not None and _real(self.node).kind == "map")

    @property
    def is_gone(self) -> bool:
        return self.is_retired or (self.has_lost and all(each.is_gone for each in self.entries or ()))


class Entries:
    def __init__(self, outline: Outline, root: Node) -> None:
        self._outline, self._text = outline, outline.text
        self._root = Entry("", node=root)
        self._anchors: dict[str, Node | None] = {}
        self._step = 2
        self._is_changed = False
        self._open(self._root)
        steps = (self._column(each.keys[0]) for each in root.values if self._is_block(each))
        self._margin = self._column(root.keys[0]) if self._is_block(root) else 0
        self._step = next(steps, self._margin + 2) - self._margin

    def has(self, path: Path) -> bool:
        """Without taking anything apart."""
        entry: Entry | None = self._root
        for key in path:
            entry = entry and self._peek(entry, key)
        return entry is not None

    def move(self, source: Path, destination: Path) -> None:
        """Where both are there, maps are joined, and otherwise the one at `destination` stays."""
        if not self.has(source):
            return
        chain = self._chain(source)
        parent, entry = chain[-2:]
        assert parent.entries is not None
        # A mark where it stood, for what is made in its place.
        mark = parent.entries[parent.entries.index(entry)] = Entry(entry.key, entries=[], has_lost=True)
        for each in chain[1:-1]:
            each.has_lost = True
        # What was said of a section goes with the last of it. One at the top is followed by its successor.
        for each in (each for each in reversed(chain[2:-1]) if each.is_gone):
            entry.above, each.above = [*each.above, *entry.above], []
        entry.key = destination[-1]
        self._put(self._made(destination[:-1], [*chain[:-1], mark]), entry, [*chain, mark])

    def retire(self, path: Path) -> None:
        """It stays, as a comment."""
        chain = self._chain(path)
        chain[-1].is_retired = True
        for each in chain[1:-1]:
            each.has_lost = True

    def set(self, path: Path, value: Value) -> None:
        parent = self._made(path[:-1], [])
        assert parent.entries is not None
        new = Entry(path[-1], value=value)
        if old := self._child(parent, path[-1]):
            old.is_retired = True
        parent.entries.insert(parent.entries.index(old) + 1 if old else len(parent.entries), new)

    def changed_text(self) -> str:
        root, text, newline = self._root.node, self._text, self._outline.newline
        assert root is not None
        if not self._is_changed:
            return text
        if self._is_block(root):
            start, lead, margin = self._outline.line_start(root.keys[0].start), "", self._margin
            end = self._outline.line_end(root.end)
        else:
            before = self._outline.before(root.start)
            start, end, lead = root.start, root.end, newline * bool(before.strip())
            margin = len(before) - len(before.lstrip(" -")) + 2 if lead else len(before)
            start -= 0 if lead else len(before)
        lines = _shifted(self._lines_of(self._root.entries or []), margin)
        return text[:start] + lead + newline.join(lines) + text[end:]

    def _peek(self, entry: Entry, key: str) -> Entry | None:
        if entry.entries is None:
            node = _pairs(_real(entry.node)).get(key) if entry.node else None
            return Entry(key, node=node) if node else None
        for each in reversed([each for each in entry.entries if not each.is_gone]):
            if each.key == key:
                return each
            if each.key == _MERGE and each.node and key in (merged := _merged(each.node)):
                return Entry(key, node=merged[key])
        return None

    def _child(self, parent: Entry, key: str) -> Entry | None:
        """The one entry of that key, once `parent` is taken apart and a `<<` that has it is spelled out."""
        self._is_changed = True
        entries = self._open(parent)
        for merge in [each for each in entries if each.key == _MERGE and not each.is_gone]:
            if merge.node and key in (merged := _merged(merge.node)):
                merge.is_retired, position = True, entries.index(merge) + 1
                later = {each.key for each in entries[position:] if not each.is_gone}
                for each in entries[:position]:
                    each.is_retired |= each.key in merged
                entries[position:position] = [Entry(k, node=v) for k, v in merged.items() if k not in later]
        named = [each for each in entries if each.key == key and not each.is_gone]
        for each in named[:-1]:
            each.is_retired = True
        return named[-1] if named else None

    def _chain(self, path: Path) -> list[Entry]:
        chain = [self._root]
        for key in path:
            entry = self._child(chain[-1], key)
            assert entry is not None
            chain.append(entry)
        return chain

    def _made(self, path: Path, beside: list[Entry]) -> Entry:
        """The map at `path`. One that has to be made follows whichever of `beside` is its sibling."""
        parent = self._root
        for key in path:
            entry = self._child(parent, key) or next(
                (each for each in parent.entries or () if each.key == key and not each.is_retired), None
            )
            if not (entry and entry.is_map):
                if entry:
                    entry.is_retired = True
                self._insert(parent, entry := Entry(key, entries=[]), beside)
            parent = entry
        self._open(parent)
        return parent

    def _insert(self, parent: Entry, entry: Entry, beside: list[Entry]) -> None:
        entries = self._open(parent)
        entries.insert(next((n for n, each in enumerate(entries, 1) if each in beside), len(entries)), entry)

    def _put(self, parent: Entry, entry: Entry, beside: list[Entry]) -> None:
        present = self._child(parent, entry.key)
        if present and present.is_map and entry.is_map:
            for key in _keys(self._open(entry)):
                self._child(entry, key)
            present.above += [*entry.above, *_COMMENT.findall(entry.head)]
            present.below += entry.below
            for each in self._open(entry):
                self._insert(present, each, []) if each.is_gone else self._put(present, each, [])
        else:
            entry.is_retired |= present is not None
            self._insert(parent, entry, beside)

    def _open(self, entry: Entry) -> list[Entry]:
        if entry.entries is not None:
            return entry.entries
        assert entry.node is not None
        node, key = entry.node, entry.written_key
        if self._is_block(node) and (key or entry is self._root):
            entry.entries = self._block_entries(node)
            if key:
                first = self._outline.line_start(node.keys[0].start)
                head, *between = _BREAK.split(self._text[key.end : first])[:-1]
                entry.head, entry.step = (
                    head.partition(":")[2],
                    self._column(node.keys[0]) - self._column(key),
                )
                entry.entries[0].above = _shifted(between, -self._column(node.keys[0]))
        else:
            real = _real(node)
            pairs = zip(real.keys, real.values, strict=True)
            entry.entries = [Entry(_real(name).text, node=value) for name, value in pairs]
            if key or entry is self._root:
                end = self._outline.line_end(node.end) if key else node.end
                entry.above += self._comments(key.end if key else node.start, end, node)
        return entry.entries

    def _block_entries(self, node: Node) -> list[Entry]:
        margin, entries, end = self._column(node.keys[0]), list[Entry](), 0
        for key, value in zip(node.keys, node.values, strict=True):
            entry = Entry(_real(key).text, node=value, written_key=key)
            if entries:
                between = _BREAK.split(self._text[end : self._outline.line_start(key.start)])[1:-1]
                lines = _shifted(between, -margin)
                own = next((n for n, line in enumerate(lines) if not line.startswith(" ")), len(lines))
                entries[-1].below, entry.above = lines[:own], lines[own:]
            entries.append(entry)
            end = self._outline.line_end(value.end)
        return entries

    def _comments(self, start: int, end: int, node: Node) -> list[str]:
        text = self._text[:end]
        for each in (each for each in _within(node) if each.kind == "scalar"):
            text = text[: each.start] + "x" * (each.end - each.start) + text[each.end :]
        return _COMMENT.findall(text, start)

    def _is_block(self, node: Node) -> bool:
        """A map whose every key starts a line."""
        is_map = node.kind == "map" and not node.is_flow
        return is_map and not any(self._outline.before(key.start).strip() for key in node.keys)

    def _column(self, node: Node) -> int:
        return len(self._outline.before(node.start))

    def _lines_of(self, entries: list[Entry]) -> list[str]:
        lines = []
        for entry in entries:
            if entry.is_retired:
                anchors = dict(self._anchors)
                body = [line and f"# {line}" for line in self._body(entry)]
                self._anchors = anchors
            elif entry.is_gone:
                body = [*_COMMENT.findall(entry.head), *self._lines_of(entry.entries or [])]
            else:
                body = self._body(entry)
            # Deeper than the text of a block before it, a comment would be part of that text.
            below = [line.lstrip() for line in entry.below] if entry.is_gone else entry.below
            lines += [*(line.lstrip() for line in entry.above), *body, *below]
        return lines

    def _body(self, entry: Entry) -> list[str]:
        key, node = entry.written_key, entry.node
        is_same = key is not None and key.text == entry.key
        name = self._text[key.start : key.end] if key and is_same else string_text(entry.key, "")
        name = _MERGE if entry.key == _MERGE else name
        if entry.entries is not None:
            if node and node.anchor:
                self._anchors[node.anchor] = None
            lines = _shifted(self._lines_of(entry.entries), entry.step or self._step)
            is_empty = all(each.is_gone for each in entry.entries)
            return [f"{name}: {{}}", *lines] if is_empty else [f"{name}:{entry.head}", *lines]
        if entry.value is not None:
            return _new_lines(entry.key, entry.value, " " * self._step)
        assert node is not None
        if key is None:
            return [f"{name}: {self._spelled_out(node)}"]
        first, *rest = _BREAK.split(self._copied(node, key.end))
        return [name + first, *_shifted(rest, -self._column(key))]

    def _copied(self, node: Node, start: int) -> str:
        """An alias stays if its anchor still comes first, and means what it did."""
        parts = []
        for each in sorted(_within(node), key=_start):
            if each.anchor:
                self._anchors[each.anchor] = each
            elif each.target and self._anchors.get(each.target.anchor) is not each.target:
                parts += [self._text[start : each.start], self._spelled_out(each)]
                start = each.end
        return "".join([*parts, self._text[start : self._outline.line_end(node.end)]])

    def _spelled_out(self, node: Node) -> str:
        """On one line, with no anchor or alias."""
        node = _real(node)
        if node.kind == "list":
            return f"[{', '.join(map(self._spelled_out, node.values))}]"
        if node.kind == "map":
            pairs = (f"{string_text(k, '')}: {self._spelled_out(v)}" for k, v in _pairs(node).items())
            return f"{{{', '.join(pairs)}}}"
        is_plain = not node.style and not re.search(r"[][{},\n]|:$", node.text)
        return node.text or "null" if is_plain else quoted(node.text)


def _new_lines(key: str, value: Value, step: str) -> list[str]:
    if value.elements:
        return [f"{string_text(key, '')}:", *(f"{step}- {flow_text(each)}" for each in value.elements)]
    return block_text(key, value, "", step)


def _shifted(lines: list[str], by: int) -> list[str]:
    if by >= 0:
        return [line and " " * by + line for line in lines]
    return [line[min(-by, len(line) - len(line.lstrip(" "))) :] for line in lines]


def _keys(entries: list[Entry]) -> list[str]:
    live = [each for each in entries if not each.is_gone]
    return [k for e in live for k in (_merged(e.node) if e.key == _MERGE and e.node else [e.key])]


def _real(node: Node) -> Node:
    return node.target or node


def _start(node: Node) -> int:
    return node.start


def _pairs(node: Node) -> dict[str, Node]:
    """As Helm reads a map: a later key wins, and so does a later `<<`."""
    pairs: dict[str, Node] = {}
    for key, value in zip(node.keys, node.values, strict=False):
        pairs |= _merged(value) if key.text == _MERGE else {_real(key).text: value}
    return pairs


def _merged(value: Node) -> dict[str, Node]:
    sources = _real(value).values if _real(value).kind == "list" else [value]
    return {key: each for source in reversed(sources) for key, each in _pairs(_real(source)).items()}


def _within(node: Node) -> Iterator[Node]:
    yield node
    for each in (*node.keys, *node.values):
        yield from _within(each)
