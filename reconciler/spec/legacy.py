"""Moves SUNK 7.x keys to where 8.2 has them. Each value keeps its file and line.

Keys that only moved are marked in keys.py; those that also changed form are here. A key with no 8.2
counterpart stays where it is.
"""

import re
from collections.abc import Sequence

from reconciler.findings import Finding, Refusal, error
from reconciler.spec.keys import VALUES
from reconciler.spec.merge import replaced
from reconciler.spec.sunk_versions import VERSIONS
from reconciler.spec.value import Value

_OLD_ROWS = [(path, shape) for path, shape in VALUES.rows() if shape.old]
# Deepest first, so that a key leaves its parent before the parent moves.
MOVES = sorted(
    ((path, shape.moved_to) for path, shape in _OLD_ROWS if shape.moved_to),
    key=lambda move: -len(move[0]),
)
# These change their form too.
_RESHAPED = (
    "compute.partitions",
    "compute.partitionBaseConfig",
    "accounting.externalDB",
    "global.volumes",
    "global.volumeMounts",
)
_ONLY_8 = (
    "slurmCluster",
    "partitions",
    "database",
    "storage",
    "accounting.database",
    "login.common",
    "login.groups",
)
_OLD = [path for path, _ in _OLD_ROWS if path != ("global",)]
_PAIR = re.compile(r'([^\s="]+)=("[^"]*"|[^\s"]*)(?:\s+|$)')


def first_old_key(written: Value) -> tuple[str, Value] | None:
    paths = [*_OLD, ("global", "volumes"), ("global", "cks")]
    return next(((".".join(path), value) for path in paths if (value := written.get(*path)).origin), None)


def is_plainly_7(written: Value) -> bool:
    return first_old_key(written) is not None and all(written.at(path).is_null for path in _ONLY_8)


def moved_keys(written: Value) -> dict[str, Value]:
    """The keys that 8.x has in another place, by their dotted paths."""
    names = [*_RESHAPED, *(".".join(path) for path, _ in reversed(MOVES))]
    return {name: value for name in names if (value := written.at(name)).origin}


def stranded_keys(given: Value) -> dict[str, Value]:
    """Those that are left after `translate`, since 8.x has no place for them."""
    names = [".".join(path) for path, _ in _OLD_ROWS]
    return {name: value for name in names if name not in _RESHAPED and (value := given.at(name)).origin}


def translate(written: Value, files: Sequence[str], release: str) -> Value:
    """Where a key is set in both layouts, the later file wins, and within one file the 8.2 key does."""
    layout = _Layout(written, files)
    for source, destination in MOVES:
        layout.put(destination, layout.take(source))
    _partitions(layout)
    _external_database(layout)
    _volumes(layout, release)
    return layout.tree


class _Layout:
    def __init__(self, tree: Value, files: Sequence[str]) -> None:
        self.tree = tree
        self._rank = {file: rank for rank, file in enumerate(files)}

    def take(self, path: tuple[str, ...]) -> Value:
        value = self.tree.get(*path)
        # Maps that this leaves empty go too.
        while value.origin and path:
            self.tree = replaced(self.tree, path, None)
            path = path[:-1]
            if self.tree.get(*path).entries:
                break
        return value

    def put(self, path: tuple[str, ...], value: Value) -> None:
        if value.origin:
            self.tree = replaced(self.tree, path, self._combined(value, self.tree.get(*path)))

    def _combined(self, moved: Value, present: Value) -> Value:
        if not (moved.origin and present.origin):
            return moved if moved.origin else present
        if isinstance(moved.data, dict) and isinstance(present.data, dict):
            keys = {**moved.data, **present.data}
            return Value(
                {key: self._combined(moved.get(key), present.get(key)) for key in keys}, "", moved.origin
            )
        return moved if self._rank[moved.origin.file] > self._rank[present.origin.file] else present


def _partitions(layout: _Layout) -> None:
    lines = layout.take(("compute", "partitions"))
    findings: list[Finding] = []
    partitions = {}
    for name, line in lines.entries.items():
        config, rest = _pairs(line.text)
        if line.origin and (rest or name == "auto"):
            message = (
                f"compute.partitions.{name} must be Key=Value pairs, and {rest.split()[0][:40]!r} is not one."
                if rest
                else "A partition can't be called auto: in the 8.2 layout that key sets the automatic ones."
            )
            fix = 'Write it as "Nodes=a,b MaxTime=1:00:00".' if rest else "Rename it."
            findings.append(error("wrong-type" if rest else "bad-name", line.origin, message, fix))
        partitions[name] = Value.of({"enabled": not line.is_null, "config": config}, line.origin)
    if findings:
        raise Refusal(*findings)
    if partitions:
        layout.put(("partitions",), Value(partitions, "", lines.origin))


def _pairs(line: str) -> tuple[dict[str, str], str]:
    """The leading Key=Value pairs, and what is left."""
    line, position, pairs = line.strip(), 0, {}
    while pair := _PAIR.match(line, position):
        pairs[pair[1]], position = pair[2], pair.end()
    return pairs, line[position:]


def _external_database(layout: _Layout) -> None:
    external = layout.take(("accounting", "externalDB"))
    enabled = external.get("enabled")
    if enabled.data:
        entries = {key: value for key, value in external.entries.items() if key != "enabled"}
        entries["backend"] = Value.of("external", enabled.origin)
        layout.put(("accounting", "database"), Value(entries, "", external.origin))


def _volumes(layout: _Layout, release: str) -> None:
    """global's volumes reach four kinds of pod, and in 7.x compute's reach login pods too."""
    to_login = VERSIONS[release].login_gets_compute_volumes
    for key, identity in (("volumes", "name"), ("volumeMounts", "mountPath")):
        everywhere = layout.take(("global", key))
        compute = layout.tree.get("compute", key)
        for path, inherited in (
            *(((part, key), [everywhere]) for part in ("compute", "controller", "accounting")),
            (("login", "common", "pod", key), [everywhere, compute] if to_login else [everywhere]),
        ):
            if any(layer.elements for layer in inherited):
                layers = [layer for layer in (*inherited, layout.tree.get(*path)) if layer.elements]
                named = {each.get(identity).text or id(each): each for one in layers for each in one.elements}
                layout.tree = replaced(layout.tree, path, Value(list(named.values()), "", layers[-1].origin))
