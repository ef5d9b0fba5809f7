"""Reads the key tables of keys.py into a tree of `Shape`s."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

TARGETS = ("native", "slinky", "managed", "helm")
KINDS = {
    "any": "anything",
    "bool": "true or false",
    "int": "a whole number, 0 or more",
    "string": "text",
    "scalar": "text or a number",
    "quantity": "a Kubernetes quantity, such as 500m, 2 or 16Gi",
    "names": "text or a list of text",
    "setting": "text, a number or a list of them",
    "text-or-map": "text or a map",
    "map": "a map of keys",
    "list": "a list",
}


@dataclass(frozen=True, slots=True)
class Shape:
    kind: str
    # The type as the table spells it.
    label: str
    # A map's known keys, where "*" is any other. A list's elements are "*" too. Empty: not looked into.
    keys: Mapping[str, "Shape"] = field(default_factory=dict)
    # Where the key has effect. None: wherever its parent has.
    targets: frozenset[str] | None = None
    # Only SUNK 7.x has this key; `moved_to` is its path in the 8.2 layout, if it just moved.
    old: bool = False
    moved_to: tuple[str, ...] = ()

    def below(self, key: str) -> "Shape | None":
        return self.keys.get(key) or self.keys.get("*")

    def rows(self, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], "Shape"]]:
        for key, shape in self.keys.items():
            yield (*path, key), shape
            if shape.keys:
                yield from shape.rows((*path, key))


def read_table(table: str, types: Mapping[str, Shape]) -> Shape:
    lines = [line for line in table.splitlines() if line.strip()]
    return Shape("map", "map", _read_keys(lines[::-1], 0, types), frozenset(TARGETS))


def read_types(table: str) -> dict[str, Shape]:
    """Each top-level row names a type, which the rows after it may use."""
    types: dict[str, Shape] = {}
    for paragraph in table.split("\n\n"):
        for name, shape in read_table(paragraph, types).keys.items():
            types[name] = replace(shape, label=name)
    return types


def _read_keys(pending: list[str], indent: int, types: Mapping[str, Shape]) -> dict[str, Shape]:
    keys = {}
    while pending and pending[-1].startswith(" " * indent):
        names, _, rest = pending.pop().partition(":")
        rest, _, destination = rest.partition("->")
        label, *marks = rest.split()
        shape = _with_keys(_type(label, types), _read_keys(pending, indent + 2, types))
        targets = next((frozenset(mark[1:].split(",")) - {"none"} for mark in marks if mark[0] == "@"), None)
        for name in names.split():
            moved_to = tuple(destination.strip().replace("*", name).split(".")) if destination else ()
            is_old = "7" in marks or bool(moved_to)
            keys[name] = Shape(shape.kind, shape.label, shape.keys, targets, is_old, moved_to)
    return keys


def _type(label: str, types: Mapping[str, Shape]) -> Shape:
    if label[0] in "[{":
        return Shape("list" if label[0] == "[" else "map", label, {"*": _type(label[1:-1], types)})
    return Shape(label, label) if label in KINDS else types[label]


def _with_keys(shape: Shape, keys: Mapping[str, Shape]) -> Shape:
    """Rows below a list or a map of something describe that something."""
    if not keys:
        return shape
    if shape.label[0] in "[{":
        return replace(shape, keys={"*": _with_keys(shape.keys["*"], keys)})
    return replace(shape, keys={**shape.keys, **keys})
