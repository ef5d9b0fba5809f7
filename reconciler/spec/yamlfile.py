"""A YAML file as Helm reads it, with the line and typed text of every value.

Values are built from libyaml's events. PyYAML's composer recurses in C with no bound on depth, and refuses
an anchor that is defined twice, which Helm allows.
"""

import base64
import re
from dataclasses import replace
from typing import Any

import yaml

from reconciler.findings import Finding, Origin, Refusal, error, warning
from reconciler.spec.merge import merge
from reconciler.spec.scalars import Scalar, as_helm_names, typed
from reconciler.spec.value import Value

MAX_DEPTH = 64
# Both count an alias as the whole of what it stands for.
MAX_VALUES = 500_000
MAX_CHARACTERS = 16 << 20
MAX_DOCUMENTS = 100
MAX_WARNINGS = 200

# Text copied from a web page often has these, and they look like any other space.
NO_BREAK_SPACE = "\u00a0"
RETYPE_SPACES = "Retype the spaces here: one is a no-break space (U+00A0), which YAML takes for a letter."

_TOO_DEEP = f"Values are nested more than {MAX_DEPTH} levels deep."
_SLURM_LINE = re.compile(r"[A-Za-z]\w*\s*=|include\s+[^\s:]+$", re.IGNORECASE)
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {f"{_TAG}{name}" for name in ("bool", "int", "float", "null")}


def parse_yaml(path: str, text: str) -> tuple[Value, list[Finding]]:
    """The file's top-level map, and warnings."""
    documents, findings = parse_documents(path, text)
    return as_one(path, documents), findings


def as_one(path: str, documents: list[Value]) -> Value:
    return merge(Value({}, "", Origin(path)), *documents)


def parse_embedded(text: Value) -> tuple[Value, list[Finding]]:
    """YAML that another file holds as text, with that file's lines."""
    assert text.origin
    if text.text_line:
        return parse_yaml(text.origin.file, "\n" * (text.text_line - 1) + text.text)
    # A quoted text has no lines of its own in the file.
    line = text.origin.line
    try:
        value, findings = parse_yaml(text.origin.file, text.text)
    except Refusal as refusal:
        raise Refusal(*(replace(each, line=line) for each in refusal.findings)) from None
    return _moved(value, text.origin), [replace(each, line=line) for each in findings]


def _moved(value: Value, to: Origin) -> Value:
    if isinstance(value.data, dict):
        return Value({key: _moved(each, to) for key, each in value.data.items()}, "", to)
    return Value([_moved(each, to) for each in value.elements] or value.data, value.text, to)


def parse_documents(path: str, text: str) -> tuple[list[Value], list[Finding]]:
    """Each is a map."""
    try:
        return _parsed(path, text)
    except Refusal:
        lines = enumerate(map(str.strip, text.split("\n")), 1)
        number, first = next(((n, line) for n, line in lines if line and line[0] != "#"), (1, ""))
        if not _SLURM_LINE.match(first):
            raise
    message = "This is written like a slurm.conf, where YAML's `key: value` lines are expected."
    fix = "Run `slurmcd import` to make a cluster of it. `slurmcd check` takes it if it is not named .yaml."
    raise Refusal(error("wrong-type", Origin(path, number), message, fix))


def _parsed(path: str, text: str) -> tuple[list[Value], list[Finding]]:
    reader = _Reader(path, text)
    try:
        return reader.documents(), reader.findings
    except yaml.MarkedYAMLError as problem:
        raise Refusal(_syntax_error(path, text, problem)) from None
    except yaml.reader.ReaderError as problem:
        at = Origin(path, text.encode().count(b"\n", 0, problem.position) + 1)
        message = f"YAML does not allow the control character U+{problem.character:04X}."
        raise Refusal(error("yaml-syntax", at, message, "Remove it.")) from None


def _syntax_error(path: str, text: str, problem: yaml.MarkedYAMLError) -> Finding:
    # The line is not quoted, since it may hold a password.
    lines = text.removesuffix("\n").split("\n")
    line = problem.problem_mark.line if problem.problem_mark else 0
    message = f"This is not valid YAML: {problem.problem}"
    if problem.context and problem.context_mark and problem.context_mark.line != line:
        if line >= len(lines) or "scanning" in problem.context:
            line = problem.context_mark.line
        message += f" {problem.context} that starts on line {problem.context_mark.line + 1}"
    line = min(line, len(lines) - 1)
    fix = "Check the indentation, and that quotes and brackets are closed. Quote a value that holds ': '."
    if lines[line].lstrip(" ").startswith("\t"):
        fix = "Indent with spaces, not tabs."
    elif NO_BREAK_SPACE in lines[line]:
        fix = RETYPE_SPACES
    elif "nesting depth" in message:
        # Newer releases of libyaml have a limit too, and may meet it while they look ahead.
        return error("too-large", Origin(path, line + 1), _TOO_DEEP, "Flatten them.")
    return error("yaml-syntax", Origin(path, line + 1), f"{message}.", fix)


class _Reader:
    def __init__(self, path: str, text: str) -> None:
        self.findings: list[Finding] = []
        self._path = path
        self._next: Any = yaml.CBaseLoader(text).get_event
        # By name: the value, and how many values, characters and levels it holds.
        self._anchors: dict[str, tuple[Value, int, int, int]] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> list[Value]:
        documents = []
        self._next()
        while isinstance(start := self._next(), yaml.DocumentStartEvent):
            self._anchors.clear()
            document = self._value(self._next(), 0)
            self._next()
            if document.is_null:
                continue
            if not isinstance(document.data, dict):
                message = "The file must hold `key: value` lines, not a list or plain text."
                is_list = isinstance(document.data, list)
                fix = "Put the list below a key." if is_list else "Put a space after each colon."
                raise self._refusal("wrong-type", document.origin, message, fix)
            documents.append(document)
            if len(documents) == 2:
                message = (
                    "A second YAML document starts here. Helm 4 and slurmcd merge it; Helm 3 ignores it."
                )
                self._warn("helm-versions-differ", self._origin(start), message, "Give it a file of its own.")
            if len(documents) > MAX_DOCUMENTS:
                message = f"The file holds more than {MAX_DOCUMENTS} YAML documents."
                raise self._refusal("too-large", document.origin, message, "Write them as one.")
        return documents

    def _value(self, event: Any, depth: int, key_at: Origin | None = None) -> Value:
        at = key_at or self._origin(event)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth, at)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(at, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, at)
        elif isinstance(event, yaml.MappingStartEvent):
            value = Value(self._entries(depth + 1), "", at)
        else:
            elements = []
            while not isinstance(element := self._next(), yaml.SequenceEndEvent):
                elements.append(self._value(element, depth + 1))
            value = Value(elements, "", at)
        if event.anchor:
            size = (self._values - values, self._characters - characters, self._deepest - depth)
            self._anchors[event.anchor] = (value, *size)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int, at: Origin) -> Value:
        if event.anchor not in self._anchors:
            # An unquoted password that starts with * lands here, so the name is not shown.
            message = (
                "A value that starts with * is a YAML alias, and no anchor (&name) above it has this name."
            )
            fix = "Anchors work within one document only. If the value is text that starts with *, quote it."
            raise self._refusal("yaml-syntax", self._origin(event), message, fix)
        value, values, characters, levels = self._anchors[event.anchor]
        self._count(at, values, characters, depth + levels)
        return replace(value, origin=at)

    def _count(self, at: Origin, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._refusal("too-large", at, _TOO_DEEP, "Flatten them.")
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            message = (
                f"With its aliases expanded, the file holds more than {MAX_VALUES:,} keys and values "
                f"or {MAX_CHARACTERS >> 20} MiB of text."
            )
            raise self._refusal("too-large", at, message, "Use fewer aliases of aliases.")

    def _scalar(self, event: Any, at: Origin) -> Value:
        text: str = event.value
        data: Scalar = text
        try:
            if event.tag == f"{_TAG}binary":
                data = text = base64.b64decode(text).decode()
            elif event.tag in _TYPED_TAGS or (event.tag is None and not event.style):
                data = typed(text)
        except ValueError:
            message = "Helm can't read this value: it is infinity, not a number, or binary data."
            raise self._refusal("yaml-syntax", at, message, "Quote it, if it is text.") from None
        text_line = event.start_mark.line + 2 if event.style == "|" else 0
        return Value(data, "" if data is None else text, at, text_line)

    def _entries(self, depth: int) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        written: dict[str, Origin] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            at = self._origin(event)
            key = self._key(self._value(event, depth))
            value = self._value(self._next(), depth, at)
            if key == "<<" and not getattr(event, "style", ""):
                merged = self._merged(value)
                for name in [name for name in merged if name in written]:
                    message = f"The `<<` on line {at.line} replaces {name}, as it does in Helm."
                    self._warn("duplicate-key", written.pop(name), message, f"Move {name} below the `<<`.")
                entries.update(merged)
                continue
            if key in written:
                message = f"{key} is also set on line {written[key].line}, and all of that value is lost."
                self._warn("duplicate-key", at, message, "Keep one, or join the two.")
            entries[key], written[key] = value, at
        return entries

    def _key(self, key: Value) -> str:
        if key.data is None or isinstance(key.data, dict | list):
            fix = "Quote it. A values file is not a template, so {{ }} means nothing in it."
            raise self._refusal("yaml-syntax", key.origin, "A key can't be null, a map or a list.", fix)
        if (name := as_helm_names(key.data)) != key.text:
            message = f"Helm reads the key {key.text} as {name}."
            self._warn("helm-garbles", key.origin, message, f'Quote it: "{key.text}".')
        return key.text

    def _merged(self, value: Value) -> dict[str, Value]:
        merged: dict[str, Value] = {}
        for source in reversed(value.data if isinstance(value.data, list) else [value]):
            if not isinstance(source.data, dict):
                message = "`<<` takes a map or a list of maps."
                raise self._refusal("yaml-syntax", value.origin, message, "Write `<<: *name`.")
            merged.update(source.data)
        return merged

    def _origin(self, event: Any) -> Origin:
        return Origin(self._path, event.start_mark.line + 1)

    def _warn(self, id: str, at: Origin | None, message: str, fix: str) -> None:
        if len(self.findings) < MAX_WARNINGS:
            self.findings.append(warning(id, at or Origin(self._path), message, fix))

    def _refusal(self, id: str, at: Origin | None, message: str, fix: str) -> Refusal:
        return Refusal(error(id, at or Origin(self._path), message, fix))
