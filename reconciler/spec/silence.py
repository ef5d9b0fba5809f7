"""Warnings that a site has accepted: by `# slurmcd: ignore ID` at a line, or by `ignore` in cluster.yaml.

Findings are sifted only where they are about to be shown, so nothing that slurmcd decides or stores as a
release depends on what is silenced.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from reconciler.catalogue.entries import entries, id_in, nearest
from reconciler.findings import Finding, Origin, Refusal, warning
from reconciler.spec.folder import FolderTree
from reconciler.spec.text import read_any_text
from reconciler.spec.tree import Tree, TreeError
from reconciler.spec.value import Value, names_between_commas

_MARK = r"#[^#\n]*?\bslurmcd[ \t]*+:[ \t]*+ignore\b"
_ID = r"[\[`]?[\w-]++[\]`]?"
# What follows the last id is the site's reason.
_COMMENT = re.compile(rf"(?<!\\){_MARK}[:=\s]*+((?:{_ID}\s*+,\s*+)*+(?:{_ID})?)", re.IGNORECASE)
_HAS_COMMENT = re.compile(_MARK.encode(), re.IGNORECASE)
_BAD = "bad-ignore"
# Each is compared with every finding of its id, and a wrong one with every id there is.
_MOST = 1000
# Without these, a status, an alert or a rehearsal's verdict would say that all is well.
ALWAYS_SHOWN = (
    _BAD,
    "approval-pending",
    "drift",
    "release-between",
    "smoke-failed",
    "source-unreachable",
    "status-stale",
)


@dataclass(frozen=True)
class Accepted:
    """One id of a comment or of `ignore`."""

    id: str
    at: Origin
    # Those of that file which it is about. None is for the whole cluster.
    lines: range | None = None

    def covers(self, finding: Finding) -> bool:
        is_there = self.lines is None or (finding.file == self.at.file and finding.line in self.lines)
        return is_there and finding.id == self.id


@dataclass(frozen=True)
class Sifted:
    shown: list[Finding] = field(default_factory=list)
    silenced: list[Finding] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: Iterable["Sifted"]) -> "Sifted":
        """A base's line may be silenced for one cluster and not for another. It is then shown."""
        parts = list(parts)
        shown = dict.fromkeys(each for part in parts for each in part.shown)
        silenced = dict.fromkeys(each for part in parts for each in part.silenced if each not in shown)
        return cls([*shown], [*silenced])


@dataclass(frozen=True)
class Silence:
    accepted: tuple[Accepted, ...] = ()

    @cached_property
    def mistakes(self) -> list[Finding]:
        """The ids that could never silence anything."""
        found = [mistake for each in self.accepted[:_MOST] if (mistake := _mistake_in(each))]
        if len(self.accepted) > _MOST:
            message = f"Only the first {_MOST} ids are silenced, and this is one more."
            fix = "List an id once, under `ignore` in cluster.yaml."
            found.append(warning(_BAD, self.accepted[_MOST].at, message, fix))
        return found

    def sift(self, findings: Iterable[Finding]) -> Sifted:
        """Keeps their order, and gives each once."""
        shown, silenced, in_vain = [], [], list[Finding]()
        for finding in dict.fromkeys(findings):
            covering = [each for each in self._by_id.get(finding.id, ()) if each.covers(finding)]
            if covering and finding.severity != "error":
                silenced.append(finding)
            else:
                shown.append(finding)
                in_vain += [_is_an_error(each, " here") for each in covering]
        return Sifted([*dict.fromkeys([*shown, *in_vain])], silenced)

    @cached_property
    def _by_id(self) -> dict[str, list[Accepted]]:
        by_id: dict[str, list[Accepted]] = {}
        for each in self.accepted[:_MOST]:
            if can_be_silenced(each.id):
                by_id.setdefault(each.id, []).append(each)
        return by_id


class CommentedFiles:
    """A tree that notes which of the files read through it have such a comment."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self.walk, self.fingerprint = tree, tree.walk, tree.fingerprint
        self._paths: set[str] = set()

    def read(self, path: str) -> bytes:
        content = self._tree.read(path)
        if _HAS_COMMENT.search(content):
            self._paths.add(path)
        return content

    def silence(self, settings: Value) -> Silence:
        """With `ignore` in those settings of cluster.yaml."""
        named = names_between_commas(settings.get("ignore"))
        accepted = [Accepted(id_in(id), each.origin) for id, each in named if each.origin]
        for path in sorted(self._paths):
            # Loading has reported a file that is not text.
            with suppress(Refusal):
                accepted += comments_in(path, read_any_text(self._tree, path))
        return Silence(tuple(accepted))


def sift_plain(given: Iterable[Path], findings: list[Finding]) -> Sifted:
    """For files that belong to no cluster, whose findings name them by their paths on this machine."""
    accepted = list[Accepted]()
    for path in dict.fromkeys([*map(str, given), *(each.file for each in findings)]):
        with suppress(TreeError, OSError, RuntimeError):
            real = Path(path).resolve()
            content = FolderTree(real.parent).read(real.name)
            accepted += comments_in(path, content.decode("utf-8-sig", errors="replace"))
    silence = Silence(tuple(accepted))
    return silence.sift([*findings, *silence.mistakes])


def comments_in(path: str, text: str) -> Iterator[Accepted]:
    """By line and not by grammar, so that it works in YAML, in Slurm's files and in a block of text."""
    lines = text.split("\n")
    settings = [number for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]
    first = 1
    for number, line in enumerate(lines, 1):
        if comment := _COMMENT.search(line):
            is_alone = not line[: comment.start()].strip().strip("#")
            below = bisect(settings, number)
            last = number if not is_alone else settings[below] if below < len(settings) else len(lines)
            for id in [each for each in comment[1].split(",") if each.strip()] or [""]:
                yield Accepted(id_in(id), Origin(path, number), range(first, last + 1))
        # Slurm's continued lines are reported at the first.
        if not line.rstrip().endswith("\\"):
            first = number + 1


def can_be_silenced(id: str) -> bool:
    return id in entries() and entries()[id].severities != ("error",) and id not in ALWAYS_SHOWN


def _mistake_in(accepted: Accepted) -> Finding | None:
    id, at = accepted.id, accepted.at
    where = "Give the id that stands in brackets at the end of the warning."
    if not id:
        return warning(_BAD, at, "This names no warning, so it silences nothing.", where)
    if id not in entries():
        fix = "".join(f"Did you mean {each}?" for each in nearest(id, 1)) or where
        return warning(_BAD, at, f"No finding has the id {id[:60]}, so this silences nothing.", fix)
    if id in ALWAYS_SHOWN:
        message = f"{id} can't be silenced, since all would then seem well when it is not."
        return warning(_BAD, at, message, f"Take {id} out here.")
    return None if can_be_silenced(id) else _is_an_error(accepted)


def _is_an_error(accepted: Accepted, where: str = "") -> Finding:
    message = f"{accepted.id} is an error{where}, and an error or a hold can't be silenced."
    fix = f"Correct its cause, or approve the commit if it is held: see `slurmcd explain {accepted.id}`."
    return warning(_BAD, accepted.at, message, fix)
