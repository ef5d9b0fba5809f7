"""Where each value of a YAML file stands in its text, so that one can be changed and the rest left alone."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

# All that libyaml counts as the end of a line.
_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_COLON = re.compile(r" *:( +[&!]\S+)*")
_BOM = "\ufeff"


@dataclass
class Node:
    kind: Literal["scalar", "map", "list", "alias"]
    # Offsets in the text. An anchor or tag is inside them, and a comment after the last value is not.
    start: int
    end: int
    text: str = ""
    # A scalar's quote or block mark.
    style: str = ""
    anchor: str = ""
    is_flow: bool = False
    # A map's keys, and beside them its values or a list's elements.
    keys: "list[Node]" = field(default_factory=list)
    values: "list[Node]" = field(default_factory=list)
    target: "Node | None" = None
    # For a key's value, the place after the colon and any anchor.
    opening: int = 0

    def position_of(self, key: str) -> int | None:
        """Of a repeated key, the last counts."""
        return next((i for i in reversed(range(len(self.keys))) if self.keys[i].text == key), None)

    def below(self, key: str) -> "Node | None":
        position = self.position_of(key)
        return None if position is None else self.values[position]


class Outline:
    """Only for text that has loaded, which bounds its depth."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        skipped = 1 if text.startswith(_BOM) else 0
        self._lines = [skipped, *(match.end() for match in _LINE_END.finditer(text))]
        self._next: Any = yaml.CBaseLoader(text[skipped:]).get_event
        self._anchors: dict[str, Node] = {}
        self.documents: list[Node] = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                self.documents.append(self._node(event))

    def within(self, node: Node) -> "Outline":
        """The same text, with `node` as its one document."""
        inner = copy(self)
        inner.documents = [node]
        return inner

    def nodes(self) -> Iterator[Node]:
        pending = [*self.documents]
        while pending:
            yield (node := pending.pop())
            pending += node.values

    def line_of(self, offset: int) -> int:
        return bisect_right(self._lines, offset)

    def next_line(self, offset: int) -> int:
        match = _LINE_END.search(self.text, offset)
        return match.end() if match else len(self.text)

    def line_start(self, offset: int) -> int:
        return max(self.text.rfind("\n", 0, offset) + 1, self._lines[0])

    def line_end(self, offset: int) -> int:
        """Before the line's end mark. A block of text ends after its own, and that line is the one meant."""
        if offset > 0 and self.text[offset - 1] == "\n":
            offset -= len(self.newline) if self.text.endswith(self.newline, 0, offset) else 1
        match = _LINE_END.search(self.text, offset)
        return match.start() if match else len(self.text)

    def before(self, offset: int) -> str:
        """What the line holds up to there."""
        return self.text[self.line_start(offset) : offset]

    def _offset(self, mark: Any) -> int:
        line: int = mark.line
        return self._lines[line] + int(mark.column) if line < len(self._lines) else len(self.text)

    def _node(self, event: Any) -> Node:
        start, end = self._offset(event.start_mark), self._offset(event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            return Node("alias", start, end, target=self._anchors[str(event.anchor)])
        if isinstance(event, yaml.ScalarEvent):
            node = Node("scalar", start, end, event.value, event.style or "")
        else:
            is_map = isinstance(event, yaml.MappingStartEvent)
            node = Node("map" if is_map else "list", start, end, is_flow=bool(event.flow_style))
            while not isinstance(inner := self._next(), yaml.CollectionEndEvent):
                if is_map:
                    node.keys.append(self._node(inner))
                    inner = self._next()
                node.values.append(self._node(inner))
                if is_map and (colon := _COLON.match(self.text, node.keys[-1].end)):
                    node.values[-1].opening = colon.end()
            node.end = self._offset(inner.end_mark) if node.is_flow else node.values[-1].end
        if event.anchor:
            node.anchor, self._anchors[event.anchor] = event.anchor, node
        return node
