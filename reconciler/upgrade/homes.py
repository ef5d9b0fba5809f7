"""Where in a file's text its values stand: at the top, or somewhere in a manifest that holds them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import yaml

from reconciler.spec.layers import read_contents
from reconciler.spec.value import Value
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.outline import Node, Outline
from reconciler.upgrade.results import KeyPath
from reconciler.upgrade.splices import Splice, removal, setting, wrapper_of


@dataclass(frozen=True)
class Home:
    outline: Outline
    # The keys between the outline's documents and the values.
    prefix: KeyPath = ()
    # Where the outline's text begins in the file.
    offset: int = 0

    def setting(self, path: KeyPath, whole: list[Value]) -> Iterator[Splice]:
        path = (*self.prefix, *path)
        return map(self._moved, setting(self.outline, path, ([Value()] * len(path) + whole)[-len(path) :]))

    def removal(self, path: KeyPath) -> list[Splice]:
        return [self._moved(each) for each in removal(self.outline, (*self.prefix, *path))]

    def _moved(self, splice: Splice) -> Splice:
        return Splice(splice.start + self.offset, splice.end + self.offset, splice.text)


def homes_in(draft: Draft, file: str, target: str) -> list[Home]:
    """The one that has the last word comes first."""
    outline = Outline(draft.text(file))
    contents = read_contents(draft, [(file, None)], target)[0] if outline.documents else None
    if contents is None or contents.manifest.origin is None:
        return [Home(outline, wrapper_of(outline))]
    line = contents.manifest.origin.line
    manifests = [
        each
        for each in outline.nodes()
        if each.position_of("apiVersion") is not None and outline.line_of(each.start) == line
    ]
    if contents.is_controller:
        return [Home(outline.within(each)) for each in manifests if _stands_apart(outline, each)]
    lines = [each.origin.line for each in contents.layers if each.origin and each.origin.file == file]
    found = [home for line in reversed(lines) for home in _written_at(outline, line)]
    return found or [home for each in manifests for home in _yet_to_be_written(outline, each)]


def _written_at(outline: Outline, line: int) -> Iterator[Home]:
    for parent in outline.nodes():
        for key, node in zip(parent.keys, parent.values, strict=False):
            is_named = key.text in ("values", "valuesObject") and outline.line_of(key.start) == line
            is_around = outline.line_of(node.start) < line <= outline.line_of(node.end - 1)
            if node.kind == "map" and is_named and _stands_apart(outline, node):
                yield Home(inner := outline.within(node), wrapper_of(inner))
            elif node.style == "|" and is_around and _stands_apart(outline, node):
                yield from _in_block(outline, node)


def _in_block(outline: Outline, block: Node) -> Iterator[Home]:
    """Its text is read with the margin left on, so that each splice has the right one."""
    start = outline.next_line(block.start)
    text = outline.text[start : block.end]
    # Off the margin, this would not mark the start of a document.
    margin = len(text.lstrip("\r\n")) - len(text.lstrip("\r\n").lstrip(" "))
    with suppress(yaml.YAMLError):
        inner = Outline(re.sub(rf"(?m)(?<=^ {{{margin}}})---(?=\s)", "#--", text))
        yield Home(inner, wrapper_of(inner), start)


def _yet_to_be_written(outline: Outline, manifest: Node) -> Iterator[Home]:
    spec = manifest.below("spec")
    if spec is None or not all(_stands_apart(outline, each) for each in _possible_homes(outline, spec)):
        return
    sources = spec.below("sources")
    for source in sources.values if sources else filter(None, [spec.below("source")]):
        # Argo CD would pass over `values` beside the new key.
        if not ((helm := source.below("helm")) and helm.below("values")):
            yield Home(outline.within(source), ("helm", "valuesObject"))
    if not (sources or spec.below("source")):
        yield Home(outline.within(spec), ("values",))


def _possible_homes(outline: Outline, spec: Node) -> list[Node]:
    below = (each.below(key) for each in outline.within(spec).nodes() for key in ("values", "valuesObject"))
    return [spec, *filter(None, below)]


def _stands_apart(outline: Outline, node: Node) -> bool:
    """An edit is proved by the values alone, so no alias may carry it to the rest of the file."""

    def is_inside(each: Node) -> bool:
        return node.start <= each.start and each.end <= node.end

    for alias in outline.nodes():
        if target := alias.target:
            leads_out = is_inside(alias) and not is_inside(target) and target.kind != "scalar"
            leads_in = not is_inside(alias) and target.start < node.end and node.start < target.end
            if leads_out or leads_in:
                return False
    return True
