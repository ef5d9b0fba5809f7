"""The smallest changes to a YAML file's text that could give one key a new value.

Several are offered, best first, because an anchor or a second document can make one mean something else.
fixing.py keeps the first that proves right when the file is loaded again.
"""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from reconciler.spec.scalars import typed
from reconciler.spec.value import Value
from reconciler.upgrade.blocks import lines_of, relined
from reconciler.upgrade.outline import Node, Outline
from reconciler.upgrade.results import KeyPath

_PLAIN = re.compile(r"[A-Za-z_][\w./-]*|[0-9]+(\.[0-9]+){2}", re.ASCII)
# Lines that a plain `|` block holds as they are.
_BLOCK_TEXT = re.compile(r"(?=[^\n]*\n)\S(?:[\t -~\xa0-\u2027\n])*(?<!\n\n)")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_COMMA = re.compile(" *, *")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def setting(outline: Outline, path: KeyPath, whole: list[Value]) -> Iterator[Splice]:
    """`whole` is the wanted value at each step of `path`, since a list can only be overridden as a whole."""
    maps = [document for document in outline.documents if document.kind == "map"]
    for document in reversed([each for each in maps if _find(each, path)] or maps):
        yield from _set_below(outline, document, path, whole)
    if not maps:
        text = outline.text.lstrip("\ufeff")
        lead = outline.newline if text and not text.endswith("\n") else ""
        lines = block_text(str(path[0]), _override(path, whole), "", "  ")
        yield Splice(len(outline.text), len(outline.text), lead + outline.newline.join([*lines, ""]))


def removal(outline: Outline, path: KeyPath) -> list[Splice]:
    """In a block the key is commented out, so that nothing the user wrote is lost."""
    splices = []
    for document in outline.documents:
        if found := _find(document, path):
            splices += _remove(outline, *found)
    return splices


def wrapper_of(outline: Outline) -> KeyPath:
    """The section in which a wrapper chart keeps SUNK's values, if this is one's file."""
    for document in outline.documents:
        if (position := document.position_of("slurm")) is not None:
            section = document.values[position]
            return ("slurm",) if (section.target or section).kind == "map" else ()
    return ()


def _set_below(outline: Outline, node: Node, path: KeyPath, whole: list[Value]) -> Iterator[Splice]:
    key = path[0]
    position = key if isinstance(key, int) else node.position_of(key)
    if position is None:
        for source in _merged_into(node):
            if source.position_of(str(key)) is not None:
                yield from _set_below(outline, source, path, whole)
        yield (added := _add_key(outline, node, str(key), _override(path, whole)))
        if added.end == len(outline.text):
            # At the very end of a file, a block's text has only the line break that the file has.
            yield added._replace(text=added.text + outline.newline)
        if node.keys and not node.is_flow and not outline.before(node.keys[0].start).strip():
            # And a line break after one that had none would change it.
            start = outline.line_start(node.keys[0].start)
            yield Splice(start, start, added.text.removeprefix(outline.newline) + outline.newline)
    elif position < len(node.values):
        yield from _set_at(outline, node, position, path, whole)


def _set_at(
    outline: Outline, parent: Node, position: int, path: KeyPath, whole: list[Value]
) -> Iterator[Splice]:
    written = parent.values[position]
    node, wanted = written.target or written, _override(path, whole)
    if len(path) > 1 and node.kind == ("list" if isinstance(path[1], int) else "map"):
        yield from _set_below(outline, node, path[1:], whole[1:])
    elif node.kind == "list" and len(wanted.elements) > len(node.values):
        yield _append(outline, node, wanted.elements[len(node.values) :])
    elif node.kind == "list" and 0 < len(wanted.elements) < len(node.values):
        yield _shortened(outline, node, wanted)
    elif node.style == "|" and isinstance(wanted.data, str):
        yield _reworded(outline, node, wanted.data)
    if (
        written.kind == "scalar"
        and written.style not in ("|", ">")
        and not (parent.is_flow or written.anchor)
    ):
        yield from _as_block(outline, parent, written, wanted)
    if written.target and node.kind == "map":
        alias = outline.text[written.start : written.end]
        own = flow_text(Value({str(path[1]): whole[1]}) if len(path) > 1 else wanted)
        yield Splice(written.start, written.end, f"{{<<: {alias}, {own[1:]}")
    elif written.start == written.end and parent.keys and wanted.entries and not parent.is_flow:
        margin = _margin(outline, parent)
        lines = block_text("", wanted, margin, _step(outline))[1:]
        yield _lines_after(outline, written.end, lines)
    elif written.kind in ("scalar", "alias") or (written.is_flow and not written.values):
        anchor = f"&{written.anchor} " if written.anchor else ""
        space = " " if written.start == written.end else ""
        yield Splice(written.start, written.end, space + anchor + flow_text(wanted, _quote_of(written)))


def _override(path: KeyPath, whole: list[Value]) -> Value:
    """The least that must stand at path[0] for the rest of the path to come out right."""
    if len(path) == 1 or isinstance(path[1], int):
        return whole[0]
    return Value({path[1]: _override(path[1:], whole[1:])})


def _merged_into(node: Node) -> Iterator[Node]:
    for key, value in zip(node.keys, node.values, strict=False):
        if key.text == "<<":
            yield from (each.target or each for each in (value.values if value.kind == "list" else [value]))


def _add_key(outline: Outline, node: Node, key: str, value: Value) -> Splice:
    if node.is_flow:
        quote = _quote_of(node.keys[-1]) if node.keys else ""
        return _add_to_flow(outline, node, flow_text(Value({key: value}), quote)[1:-1])
    return _lines_after(outline, node.end, block_text(key, value, _margin(outline, node), _step(outline)))


def _append(outline: Outline, node: Node, elements: list[Value]) -> Splice:
    texts = [flow_text(each, _quote_of(node.values[-1]) if node.values else "") for each in elements]
    if node.is_flow:
        return _add_to_flow(outline, node, ", ".join(texts))
    return _lines_after(outline, node.end, [outline.before(node.values[-1].start) + each for each in texts])


def _shortened(outline: Outline, node: Node, wanted: Value) -> Splice:
    if node.is_flow:
        return Splice(node.start, node.end, flow_text(wanted, _quote_of(node.values[0])))
    kept = {each.text for each in wanted.elements}
    gone = {outline.line_of(each.start) for each in node.values if each.text not in kept}
    start = outline.line_start(node.values[0].start)
    lines = enumerate(lines_of(outline.text[start : node.end]), outline.line_of(start))
    return Splice(start, node.end, "".join(each.replace("-", "# -", n in gone) for n, each in lines))


def _reworded(outline: Outline, block: Node, text: str) -> Splice:
    start = outline.next_line(block.start)
    raw = outline.text[start : block.end]
    first = next((line for line in lines_of(raw) if line.strip()), "")
    margin = first[: len(first) - len(first.lstrip(" "))]
    return Splice(start, block.end, relined(raw, text, margin, outline.newline))


def _as_block(outline: Outline, parent: Node, written: Node, wanted: Value) -> Iterator[Splice]:
    """In place of a plain or quoted text. A comment after that stays on the key's line."""
    if parent.keys and (lines := _block_lines(wanted, _margin(outline, parent) + _step(outline))):
        end = outline.line_end(written.end)
        head = " " * (written.start == written.end) + lines[0] + outline.text[written.end : end]
        yield Splice(written.start, end, outline.newline.join([head, *lines[1:]]))


def _block_lines(value: Value, margin: str) -> list[str]:
    """The mark and the lines of a `|` block, if the value is a text of whole lines."""
    if not (isinstance(value.data, str) and _BLOCK_TEXT.fullmatch(value.data)):
        return []
    lines = value.data.removesuffix("\n").split("\n")
    return ["|" if value.data.endswith("\n") else "|-", *(line and margin + line for line in lines)]


def _add_to_flow(outline: Outline, node: Node, text: str) -> Splice:
    if not node.values:
        return Splice(node.end - 1, node.end - 1, text)
    end, before = node.values[-1].end, outline.before((node.keys or node.values)[-1].start)
    rest = outline.text[end : outline.line_end(end)]
    if before.strip() or node.end <= end + len(rest):
        return Splice(end, end, f", {text}")
    # One element a line: the last keeps its comment, and a trailing comma stays a trailing comma.
    ours, theirs = (",", "") if rest.lstrip().startswith(",") else ("", ",")
    return Splice(end, end + len(rest), f"{theirs}{rest}{outline.newline}{before}{text}{ours}")


def _lines_after(outline: Outline, offset: int, lines: list[str]) -> Splice:
    end = outline.line_end(offset)
    return Splice(end, end, "".join(outline.newline + line for line in lines))


def _margin(outline: Outline, block: Node) -> str:
    return " " * len(outline.before(block.keys[0].start))


def _step(outline: Outline) -> str:
    """The file's own indentation."""
    steps = (
        _margin(outline, each)[len(_margin(outline, document)) :]
        for document in outline.documents
        for each in document.values
        if document.keys and each.keys and not each.is_flow
    )
    return next(steps, "") or "  "


def block_text(key: str, value: Value, margin: str, step: str) -> list[str]:
    if not value.entries:
        first, *rest = _block_lines(value, margin + step) or [flow_text(value)]
        return [f"{margin}{string_text(key, '')}: {first}", *rest]
    below = [
        line for name, each in value.entries.items() for line in block_text(name, each, margin + step, step)
    ]
    return [f"{margin}{string_text(key, '')}:", *below]


def flow_text(value: Value, quote: str = "") -> str:
    if isinstance(value.data, dict):
        pairs = (f"{string_text(key, quote)}: {flow_text(each, quote)}" for key, each in value.data.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value.data, list):
        return f"[{', '.join(flow_text(each, quote) for each in value.data)}]"
    return string_text(value.data, quote) if isinstance(value.data, str) else value.text or "null"


def string_text(text: str, quote: str) -> str:
    if _PLAIN.fullmatch(text) and typed(text) == text:
        return f"{quote}{text}{quote}"
    return quoted(text)


def quoted(text: str) -> str:
    """JSON's escape for an emoji is not YAML's, so only what YAML can't hold as it is gets escaped."""
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(text, ensure_ascii=False))


def _quote_of(node: Node) -> str:
    return node.style if node.style in ('"', "'") else ""


def _find(node: Node, path: KeyPath) -> tuple[Node, int] | None:
    """The map or list that holds the end of the path, and its position there."""
    position = path[0] if isinstance(path[0], int) else node.position_of(path[0])
    if position is None or position >= len(node.values):
        return next(filter(None, (_find(source, path) for source in _merged_into(node) if source.keys)), None)
    below = node.values[position]
    return (node, position) if len(path) == 1 else _find(below.target or below, path[1:])


def _remove(outline: Outline, node: Node, position: int) -> list[Splice]:
    key, value = node.keys[position], node.values[position]
    if node.is_flow:
        if comma := _COMMA.match(outline.text, value.end):
            return [Splice(key.start, comma.end(), "")]
        earlier = node.values[position - 1].end if position else key.start
        on_one_line = "\n" not in outline.text[earlier : key.start]
        return [Splice(earlier if on_one_line else key.start, value.end, "")]
    start, end = outline.line_start(key.start), outline.line_end(value.end)
    margin = _margin(outline, node)
    commented = re.sub(rf"(?m)^{margin}(?=[^\r\n])", f"{margin}# ", outline.text[start:end])
    # A map with no key left would be null, which deletes its defaults.
    emptied = [Splice(node.opening, node.opening, " {}")] if len(node.keys) == 1 and node.opening else []
    return [*emptied, Splice(start, end, commented)]
