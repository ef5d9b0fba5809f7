"""Writes docs/reference/values.md from the key table and the defaults."""

import json
from collections.abc import Iterator
from itertools import groupby

from reconciler.spec import sunk_versions
from reconciler.spec.defaults import defaults
from reconciler.spec.effective import SLURM_SECTIONS
from reconciler.spec.keys import TYPES, VALUES
from reconciler.spec.shapes import KINDS, TARGETS, Shape
from reconciler.spec.value import Value

_INTRODUCTION = """\
# Values

<!-- Generated from reconciler/spec/keys.py by `python -m reconciler.spec.reference`. -->

Every SUNK value that slurmcd knows, with its type and the targets on which it has effect. Setting a key that
has none on your target gives the finding `no-effect`. [spec.md](spec.md) says how files are read and merged.

`*` stands for any other key, or for each element of a list. `[x]` is a list of x, `{x}` is a map of x, and
the other types are under [Types](#types). Defaults are SUNK 8.2's own; [rendering.md](rendering.md) lists
those that are replaced because they need CoreWeave.
"""
# These are described once. The other types are spelled out wherever they are used.
_NAMED = {name: TYPES[name] for name in ("image", "resources", "securityContext", "env", "s6")}
_RUNS = [
    [each.name for each in run if not each.stands_for]
    for _, run in groupby(sunk_versions.VERSIONS.values(), key=lambda each: each.defaults)
]
# A column's heading, and one of the releases that have its defaults.
_ALIKE = {" to ".join(dict.fromkeys((names[0], names[-1]))): names[0] for names in _RUNS}


def reference() -> str:
    lines = [_INTRODUCTION]
    current = {key: shape for key, shape in sorted(VALUES.keys.items()) if not shape.old}
    rows = {
        key: list(_rows(shape, (key,), VALUES.targets, False)) for key, shape in sorted(VALUES.keys.items())
    }
    for key in current:
        cells = [
            [name, label, _default(path), where] for path, name, label, where, old in rows[key] if not old
        ]
        lines += _table(f"## {key}", ["Key", "Type", "Default", "Has effect on"], cells)
    cells = [
        [name, label, old, where] for each in rows.values() for _, name, label, where, old in each if old
    ]
    lines += _table("## SUNK 7.x keys", ["Key", "Type", "Becomes", "Has effect on"], cells)
    settings = [
        [f"`{'.'.join((*path, key))}`", f"`{value.text}`"]
        for path in SLURM_SECTIONS
        for key, value in sorted(defaults(sunk_versions.DEFAULT).get(*path).entries.items())
        if value.text
    ]
    lines += _table("## Slurm's settings in SUNK 8.2", ["Key", "Default"], settings)
    lines += _table("## Defaults that differ by release", ["Key", *_ALIKE], _differences())
    types = [[f"`{kind}`", meaning[0].upper() + meaning[1:]] for kind, meaning in KINDS.items()]
    types += [[f"`{name}`", _members(shape)] for name, shape in _NAMED.items()]
    lines += _table("## Types", ["Type", "Is"], types)
    return "\n".join(lines)


def _rows(
    shape: Shape, path: tuple[str, ...], targets: frozenset[str] | None, old: bool
) -> Iterator[tuple[tuple[str, ...], str, str, str, str]]:
    """Path, name, type, targets, and what becomes of it if it is a 7.x key."""
    targets = targets if shape.targets is None else shape.targets
    old = old or shape.old
    becomes = f"`{'.'.join(shape.moved_to)}`" if shape.moved_to else "-" if old else ""
    where = ", ".join(target for target in TARGETS if target in (targets or ())) or "none"
    named = _NAMED.get(shape.label)
    label = "map" if shape.label in TYPES and not named else shape.label
    yield path, f"`{'.'.join(path)}`", f"`{label}`", where, becomes
    for key, below in sorted(shape.keys.items()):
        is_in_label = shape.label[0] in "[{" and not (below.label == "map" and below.keys)
        is_in_type = named is not None and named.keys.get(key) is below
        if not (is_in_label or is_in_type):
            yield from _rows(below, (*path, key), targets, old)


def _members(shape: Shape) -> str:
    if shape.label in TYPES and set(shape.keys) == {"*"}:
        return f"A {shape.kind} of maps, each with {_members(shape.keys['*'])}"
    by_type = groupby(
        shape.keys.items(), key=lambda item: " on ".join((item[1].label, *sorted(item[1].targets or ())))
    )
    return "; ".join(f"{', '.join(f'`{key}`' for key, _ in keys)} ({label})" for label, keys in by_type)


def _default(path: tuple[str, ...]) -> str:
    value = defaults(sunk_versions.DEFAULT).get(*path)
    shape = VALUES
    for key in path:
        shape = shape.keys[key]
    has_rows = shape.keys and shape.label not in _NAMED and shape.label[0] != "{"
    return "" if isinstance(value.data, dict) and (has_rows or path in SLURM_SECTIONS) else _shown(value)


def _shown(value: Value) -> str:
    return "" if value.is_null else f"`{value.text or json.dumps(value.plain())}`"


def _differences() -> list[list[str]]:
    trees = [defaults(release) for release in _ALIKE.values()]
    paths = sorted({path for tree in trees for path in _leaves(tree, ())})
    rows = [[f"`{'.'.join(path)}`", *(_shown(tree.get(*path)) for tree in trees)] for path in paths]
    return [row for row in rows if len(set(row[1:])) > 1]


def _leaves(value: Value, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    if not value.entries:
        yield path
    for key, below in value.entries.items():
        yield from _leaves(below, (*path, key))


def _table(heading: str, columns: list[str], rows: list[list[str]]) -> list[str]:
    return [heading, "", *(f"| {' | '.join(row)} |" for row in [columns, ["---"] * len(columns), *rows]), ""]


if __name__ == "__main__":
    print(reference(), end="")
