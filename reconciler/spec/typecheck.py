"""Holds values against a key table: wrong types, unknown keys, and text that Helm would change."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from reconciler.findings import Finding, Origin, error, warning
from reconciler.redaction import is_secret_key
from reconciler.spec.scalars import as_helm_prints
from reconciler.spec.shapes import KINDS, Shape
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import NO_BREAK_SPACE, RETYPE_SPACES

Path = tuple[str, ...]

QUANTITY = r"\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?"
MAX_FINDINGS = 200
_TEXT = Shape("string", "string")


class TypeCheck:
    """One walk over one tree. No finding quotes a value that could be a password."""

    def __init__(self, table: Shape, files: Sequence[str]) -> None:
        self.findings: list[Finding] = []
        # With their paths, since not every wrong type stops a cluster from being rendered.
        self.wrong: list[tuple[Path, Finding]] = []
        self._table = table
        self._rank = {file: rank for rank, file in enumerate(files)}
        self._unknown = self._garbled = 0

    def run(self, tree: Value) -> Value:
        """`tree`, in which whatever stands where text belongs (`tag: 26.05`) has become the typed text."""
        return self._check(tree, self._table, ())

    def _check(self, value: Value, shape: Shape, path: Path) -> Value:
        data, kind = value.data, shape.kind
        if data is None or kind == "any":
            return value
        if isinstance(data, dict):
            if kind in ("map", "text-or-map"):
                return self._map(value, shape, path) if shape.keys else value
            if kind == "list" and not data:
                return Value([], "", value.origin)
        elif isinstance(data, list):
            if kind in ("list", "names", "setting"):
                element = shape.keys.get("*") if kind == "list" else shape if kind == "setting" else _TEXT
                return self._list(value, element, path) if element else value
            if kind == "map" and not data:
                # SUNK's own reference gives [] as the default of a map, compute.s6.
                return Value({}, "", value.origin)
        elif kind in ("string", "names", "text-or-map"):
            self._note_garbling(value, path)
            return Value(value.text, value.text, value.origin, value.text_line)
        elif kind == "setting" or (kind == "scalar" and not isinstance(data, bool)):
            self._note_garbling(value, path)
            return value
        elif _fits(value, kind):
            return value
        self._wrong_type(value, kind, path)
        return value

    def _map(self, value: Value, shape: Shape, path: Path) -> Value:
        entries = {}
        for key, each in value.entries.items():
            if below := shape.below(key):
                entries[key] = self._check(each, below, (*path, key))
            else:
                entries[key] = each
                self._unknown_key(each, shape, (*path, key))
        if "*" in shape.keys and shape.keys["*"].kind == "setting":
            entries = self._one_spelling(entries)
        return Value(entries, "", value.origin)

    def _list(self, value: Value, shape: Shape, path: Path) -> Value:
        elements = []
        for index, each in enumerate(value.elements):
            place = (*path[:-1], f"{path[-1]}[{index}]")
            if each.is_null or (isinstance(each.data, list) and shape.kind != "list"):
                self._wrong_type(each, "scalar" if shape.kind == "setting" else shape.kind, place)
            else:
                elements.append(self._check(each, shape, place))
        return Value(elements, "", value.origin)

    def _one_spelling(self, entries: dict[str, Value]) -> dict[str, Value]:
        seen: dict[str, str] = {}
        for key, value in sorted(entries.items(), key=lambda entry: self._rank[_at(entry[1]).file]):
            if earlier := seen.get(key.lower()):
                message = (
                    f"{key} and {earlier} at {entries.pop(earlier).origin} are one key to Slurm. "
                    "slurmcd takes this one, and Helm passes on both."
                )
                self.findings.append(warning("duplicate-key", _at(value), message, "Spell them alike."))
            seen[key.lower()] = key
        return entries

    def _wrong_type(self, value: Value, kind: str, path: Path) -> None:
        if len(self.wrong) >= MAX_FINDINGS:
            return
        fix = f"Give {KINDS[kind]}."
        if isinstance(value.data, str) and re.fullmatch(_UNQUOTED.get(kind, "(?!)"), value.text):
            fix = "Remove the quotes."
        elif NO_BREAK_SPACE in value.text:
            fix = RETYPE_SPACES
        elif kind == "list":
            fix = "Start each element on a line of its own with `- `, or write [a, b]."
        elif kind == "map":
            fix = "Write `key: value` lines, indented below it."
        message = f"{'.'.join(path)} must be {KINDS[kind]}, not {_described(value, kind)}."
        self.wrong.append((path, error("wrong-type", _at(value), message, fix)))

    def _unknown_key(self, value: Value, parent: Shape, path: Path) -> None:
        self._unknown += 1
        if self._unknown > MAX_FINDINGS:
            return
        # `password:hunter2` in a flow map is a key, so only the leading word is shown.
        key = re.split(r"[:=\s]", path[-1].strip())[0][:80]
        nearest = self._nearest(key, parent, path[:-1])
        fix = f"Did you mean {nearest}?" if nearest else "Remove it, or check its indentation."
        fix = RETYPE_SPACES if NO_BREAK_SPACE in path[-1] else fix
        message = f"{'.'.join((*path[:-1], key))} is not a known key, and slurmcd does nothing with it."
        self.findings.append(warning("unknown-key", _at(value), message, fix))

    def _nearest(self, key: str, parent: Shape, path: Path) -> str | None:
        if "." in key and key.split(".")[0] in parent.keys:
            return f"{': '.join(key.split('.'))}:, each key on its own line and indented below the last"
        siblings = {name.lower(): name for name in parent.keys}
        if close := get_close_matches(key.lower(), siblings, n=1, cutoff=0.7):
            return ".".join((*path, siblings[close[0]]))
        # The right key at the wrong depth. Of several, the closest to where it stands.
        places = [row for row, shape in self._table.rows() if row[-1] == key and not shape.old]
        if places:
            return ".".join(min(places, key=lambda row: (row[:1] != path[:1], len(row)))).replace("*", "NAME")
        return f"slurmConfig.{key}" if key[:1].isupper() and "slurmConfig" in self._table.keys else None

    def _note_garbling(self, value: Value, path: Path) -> None:
        if isinstance(value.data, str | dict | list) or (printed := as_helm_prints(value.data)) == value.text:
            return
        # Slurm reads yes and true alike in cgroup.conf, and SUNK's own defaults there are unquoted.
        if isinstance(value.data, bool) and "cgroupConfig" in path:
            return
        self._garbled += 1
        if self._garbled > MAX_FINDINGS:
            return
        name = ".".join(path)
        if is_secret_key(path[-1]) or any(part.startswith("env[") for part in path):
            message, fix = f"Helm would change the text of {name}.", "Quote it."
        else:
            message, fix = (
                f"Helm would print {name}: {value.text} as {printed}.",
                f'Quote it: "{value.text}".',
            )
        self.findings.append(warning("helm-garbles", _at(value), message, fix))


_UNQUOTED = {"int": "[0-9]+", "bool": "true|false"}


def _fits(value: Value, kind: str) -> bool:
    if kind == "int":
        return type(value.data) is int and 0 <= value.data < 2**63
    if kind == "quantity":
        return len(value.text) <= 40 and re.fullmatch(QUANTITY, value.text) is not None
    return kind == "bool" and isinstance(value.data, bool)


def _described(value: Value, kind: str) -> str:
    if value.data is None or isinstance(value.data, dict | list):
        return "empty" if value.is_null else "a map" if isinstance(value.data, dict) else "a list"
    # Where a map or a list belongs, the text may be a mistyped `password: ...` line.
    shown = f" {value.text[:40]!r}" if kind in ("int", "bool", "quantity") else ""
    if isinstance(value.data, str):
        return f"the text{shown}" if shown else "text"
    return value.text[:40] if shown else "a boolean" if isinstance(value.data, bool) else "a number"


def _at(value: Value) -> Origin:
    assert value.origin, "only values from files are checked"
    return value.origin
