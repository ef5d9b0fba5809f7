"""A copy of the candidate's files, edited to run in a scratch directory. No line changes its number."""

import re
import secrets
from collections.abc import Callable, Collection, Iterable

from reconciler.slurm import conf
from reconciler.slurm.conf import CONF_DIR, Directive
from reconciler.slurm.files import SlurmFile, SlurmFiles

DIR_PREFIX = "/tmp/slurmcd-preflight-"
_SCRATCH_CONF_DIR = re.compile(rf"{DIR_PREFIX}[0-9a-f]+/(?:etc|written)(?:/\.image(?=/))?")
_CONF_DIR = re.compile(rf"(?<![\w./-]){CONF_DIR}(?![\w.-])")


def unscratch(text: str) -> str:
    """Turn the paths in what a scratch daemon said back into the real ones."""
    return _SCRATCH_CONF_DIR.sub(lambda match: "" if match[0].endswith(".image") else CONF_DIR, text)


def without(files: SlurmFiles, directives: Iterable[Directive]) -> SlurmFiles:
    """The files with these lines left blank."""
    copy = Scratch(files)
    for directive in directives:
        copy.put(directive, "")
    return {name: SlurmFile(copy.text(name), file.origins) for name, file in files.items()}


class Scratch:
    def __init__(self, files: SlurmFiles) -> None:
        self.dir = DIR_PREFIX + secrets.token_hex(6)
        self.files = files
        self.reading = conf.read(files)
        self.config = conf.effective_of(self.reading.directives)
        # Lower-case keys whose scratch value says nothing about the live one.
        self.overridden: set[str] = set()
        self.overridden_in_partitions: set[str] = set()
        # By path below the scratch directory: keys and stand-ins for devices.
        self.extra_files: dict[str, str] = {}
        self._lines = {name: file.text.split("\n") for name, file in files.items()}
        self._appended: dict[str, dict[str, str]] = {}
        self._added: list[str] = []
        self._pairs: dict[tuple[str, int], tuple[tuple[str, str], ...]] = {}

    def directives(self, name: str) -> list[Directive]:
        return conf.read(self.files, name).directives

    def put(self, directive: Directive, text: str) -> None:
        first, count = directive.line - 1, directive.text.count("\n") + 1
        self._lines.get(directive.file, [])[first : first + count] = [text] + [""] * (count - 1)

    def put_pairs(self, directive: Directive, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs[directive.file, directive.line] = kept = tuple(pairs)
        self.put(directive, line_text(kept, directive.rest))

    def append(self, name: str, key: str, value: str) -> None:
        """Slurm takes the last value of a key."""
        self._appended.setdefault(name, {})[key] = value

    def add_line(self, pairs: Iterable[tuple[str, str]]) -> None:
        """To slurm.conf, such as a node's."""
        self._added.append(line_text(pairs))

    def drop(self, *keys: str) -> None:
        for key in keys:
            for directive in self.reading.directives:
                if directive.key.lower() == key.lower():
                    self.put(directive, "")
                    self.overridden.add(key.lower())
            self._appended.get("slurm.conf", {}).pop(key, None)

    def override(self, key: str, value: str) -> None:
        self.drop(key)
        self.append("slurm.conf", key, value)
        self.overridden.add(key.lower())

    def items(self, key: str) -> list[str]:
        """Of a comma-separated value, as it has been edited so far."""
        if key.lower() not in self.overridden:
            return self.config.items(key)
        return list(filter(None, self._appended.get("slurm.conf", {}).get(key, "").split(",")))

    def pairs_of(self, line: Directive) -> tuple[tuple[str, str], ...]:
        return self._pairs.get((line.file, line.line), line.pairs)

    def edit_line(self, line: Directive, unwanted: Collection[str], *more: tuple[str, str]) -> None:
        """Take options off it, as it has been edited so far, and set others. `unwanted` are in lower case."""
        gone = {*unwanted, *(name.lower() for name, _ in more)}
        self.put_pairs(line, [*(pair for pair in self.pairs_of(line) if pair[0].lower() not in gone), *more])

    def edit_options(self, key: str, unwanted: Collection[str], *more: tuple[str, str]) -> None:
        """The same for each line that starts with `key`."""
        for line in self.reading.directives:
            if line.key.lower() == key.lower():
                self.edit_line(line, unwanted, *more)

    def drop_items(self, key: str, unwanted: Callable[[str], object]) -> None:
        """Take some items out of a comma-separated value."""
        items = self.items(key)
        kept = [item for item in items if not unwanted(item)]
        if kept != items:
            self.drop(key)
            if kept:
                self.override(key, ",".join(kept))

    def empty(self, name: str) -> None:
        if name in self._lines:
            self._lines[name] = [""] * len(self._lines[name])

    def remove(self, name: str) -> None:
        self._lines.pop(name, None)

    def text(self, name: str) -> str:
        text = "\n".join(self._lines.get(name, []))
        appended = "".join(f"{line_text([pair])}\n" for pair in self._appended.get(name, {}).items())
        appended += "".join(f"{line}\n" for line in self._added) if name == "slurm.conf" else ""
        # The blank line ends any continuation that the last line began.
        return f"{text}\n\n{appended}" if appended else text

    def tree(self, folder: str) -> dict[str, str]:
        """The files as edited so far, by path below the scratch directory, with `folder` as /etc/slurm."""
        root = f"{self.dir}/{folder}"
        for directive in self.reading.directives:
            path = conf.include_path(directive.value, self.config.value("ClusterName"))
            if directive.is_include and path.startswith("/"):
                self._include_from_image(directive, path)
        tree = {}
        for name in self._lines.keys() | self._appended.keys():
            path = f"{folder}/.image{name}" if name.startswith("/") else f"{folder}/{name}"
            tree[path] = _CONF_DIR.sub(root, self.text(name))
        return tree

    def _include_from_image(self, directive: Directive, path: str) -> None:
        self.put(directive, f"Include .image{path} {directive.rest}" if path in self.files else "")


def line_text(pairs: Iterable[tuple[str, str]], rest: str = "") -> str:
    words = []
    for key, value in pairs:
        escaped = re.sub(r"([\\#])", r"\\\1", value)
        needs_quotes = not value or re.search(r"\s", value, re.ASCII)
        words.append(f'{key}="{escaped}"' if needs_quotes else f"{key}={escaped}")
    return " ".join([*words, rest]).rstrip()
