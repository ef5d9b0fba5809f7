"""The files beside a spec, in which rules look for scripts, dashboards and manifests."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from reconciler.findings import Origin, Refusal
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.text import read_text
from reconciler.spec.tree import Tree, TreeError
from reconciler.spec.value import Value
from reconciler.spec.yamlfile import parse_yaml

MAX_FILES = 20_000
MAX_CHARACTERS = 128 << 20
# Stands for what a Helm template fills in.
TEMPLATED = "__templated__"

_NOT_THE_USERS = re.compile(r"(^|/)(node_modules|site-packages|__pycache__|\.(?!git(hub|lab)/|ci/)[^/]+)/")
_MANIFEST = re.compile(r"\.(ya?ml|json|tpl)$")
_COMMENT = re.compile(r"\s*(#(?!SBATCH)|//)")
_PROSE = re.compile(r"\.(md|rst|txt|log)$|(^|/)tests/")
_ACTION = re.compile(r"\{\{[^{}]*+\}\}")
_DOCUMENT_START = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)


@dataclass(frozen=True)
class Manifest:
    """One YAML document. Its values count their lines from its own start, so ask `at` for a place."""

    file: str
    lines_before: int
    value: Value

    def at(self, value: Value) -> Origin:
        return Origin(self.file, self.lines_before + (value.origin.line if value.origin else 1))

    def maps(self) -> Iterator[Value]:
        """Every map in it, at any depth, since each kind of workload keeps its pod somewhere else."""
        pending = [self.value]
        while pending:
            value = pending.pop()
            if value.entries:
                yield value
            pending += reversed([*value.entries.values(), *value.elements])


class Repository:
    """As the cluster in `folder` sees it: other clusters' folders are theirs alone."""

    def __init__(self, tree: Tree, folder: str) -> None:
        self.tree = tree
        self._folder = folder
        self.is_cut_short = False

    @cached_property
    def texts(self) -> dict[str, str]:
        """Every text file, up to the limits, but for installed packages and tools' hidden folders."""
        texts: dict[str, str] = {}
        size = 0
        try:
            paths = [path for path in self.tree.walk("") if not _NOT_THE_USERS.search(path)]
        except TreeError:
            paths, self.is_cut_short = [], True
        clusters = [path.removesuffix(CLUSTER_FILE) for path in paths if path.endswith(f"/{CLUSTER_FILE}")]
        others = tuple(each for each in clusters if not f"{self._folder}/".startswith(each))
        for count, path in enumerate(path for path in paths if not path.startswith(others)):
            if count >= MAX_FILES or size > MAX_CHARACTERS:
                self.is_cut_short = True
                break
            with suppress(Refusal):
                texts[path] = read_text(self.tree, path)
                size += len(texts[path])
        return texts

    def lines(self, word: str, pattern: re.Pattern[str]) -> Iterator[tuple[Origin, re.Match[str]]]:
        """The matches on lines that hold `word`, but not in comments, prose or tests."""
        for path, text in self.texts.items():
            for number, line in enumerate(text.split("\n") if word in text else (), 1):
                if word in line and not (_COMMENT.match(line) or _PROSE.search(path)):
                    yield from ((Origin(path, number), match) for match in pattern.finditer(line))

    def manifests(self, word: str) -> Iterator[Manifest]:
        """The documents that hold `word` and can be read, Helm templates among them."""
        for path, text in self.texts.items():
            if word in text and _MANIFEST.search(path):
                yield from manifests_in(path, text, word)


def manifests_in(path: str, text: str, word: str) -> Iterator[Manifest]:
    lines_before = 0
    for document in _DOCUMENT_START.split(text):
        if word in document:
            with suppress(Refusal):
                yield Manifest(path, lines_before, parse_yaml(path, _untemplated(document))[0])
        lines_before += document.count("\n")


def _untemplated(text: str) -> str:
    """An action that is alone on its line becomes a comment, which inside a block of text is text."""

    def plain(line: str) -> str:
        line = _ACTION.sub(TEMPLATED, line)
        return (
            line.replace(TEMPLATED, f"#{TEMPLATED}", 1) if not line.replace(TEMPLATED, "").strip() else line
        )

    return "\n".join(map(plain, text.split("\n"))) if "{{" in text else text
