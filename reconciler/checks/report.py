"""Collects the findings of one run, and keeps passwords out of them."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from heapq import nsmallest
from typing import NamedTuple

from reconciler.findings import Finding, Origin, Severity
from reconciler.redaction import MASK, is_secret_key, redact
from reconciler.slurm import hostlist
from reconciler.slurm.conf import Directive

MAX_TEXT = 300
MAX_SUGGESTIONS = 200  # Each takes a millisecond, so a file of nothing but typos gets only the first ones.
MAX_HOSTS_IN_ALL = 4_000_000
_CONSEQUENCES = ("conflicting-settings", "no-effect", "gres-mismatch", "no-real-memory")


class Problem(NamedTuple):
    """A finding that has no place yet."""

    id: str
    severity: Severity
    message: str
    fix: str


def quote(text: str) -> str:
    """A user's words go into a message only through this, so that `Report` can find and mask them."""
    return "`" + _shorten(_without_secret(text), 80).replace("`", "'") + "`"


def some_of(names: Collection[str]) -> str:
    shown = nsmallest(20, names)
    return quote(hostlist.compress(shown)) + (f" (and {len(names) - 20} more)" if len(names) > 20 else "")


@lru_cache(maxsize=8)  # One long line may have thousands of findings.
def _without_secret(text: str) -> str:
    # The line that we complain about may be one whose `=` is mistyped or missing.
    first = re.match(r"\W*+(\w++)\W", text)
    return f"{first[0]}{MASK}" if first and is_secret_key(first[1]) else redact(text)


def _shorten(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def blame(*directives: Directive | None) -> Directive:
    """Of lines that are wrong together, the first that the user wrote."""
    present = [directive for directive in directives if directive]
    return next((directive for directive in present if directive.origin), present[0])


@dataclass(slots=True)
class Report:
    release: str
    fallback: Origin
    patched_keys: bool = False
    all_files: bool = True  # Whether a file that we lack is also missing from /etc/slurm.
    findings: list[Finding] = field(default_factory=list)
    # The lines that Slurm refuses by themselves, by file and number. What follows from them is left unsaid.
    refused: set[tuple[str, int]] = field(default_factory=set)
    read: set[str] = field(default_factory=set)  # The files that Slurm parses, as opposed to scripts.
    _suggestions: int = 0
    _hosts: int = 0

    def add(self, at: Directive, problem: Problem) -> None:
        if problem.id in _CONSEQUENCES and self.is_refused(at):
            return
        text, message, fix = _without_secret(at.text), problem.message, problem.fix
        if at.file == "slurmdbd.conf" and not at.key:
            text = MASK  # It may be a password that slipped onto a line of its own.
        if text != at.text:
            message, fix = (_mask_quotes(words, text) for words in (message, fix))
        origin = at.origin or self.fallback
        self.findings.append(
            Finding(
                problem.id, problem.severity, origin.file, origin.line, message, fix, _shorten(text, MAX_TEXT)
            )
        )

    def is_refused(self, line: Directive) -> bool:
        return (line.file, line.line) in self.refused

    def error(self, id: str, at: Directive, message: str, fix: str) -> None:
        self.add(at, Problem(id, "error", message, fix))

    def warning(self, id: str, at: Directive, message: str, fix: str) -> None:
        self.add(at, Problem(id, "warning", message, fix))

    def suggest(self, typed: str, known: Iterable[str], otherwise: str) -> str:
        """A fix that names the nearest known word."""
        self._suggestions += 1
        if self._suggestions > MAX_SUGGESTIONS:
            return otherwise
        by_lower = {
            word.lower(): word
            for word in known
            if _unsigned(word) != _unsigned(typed) or word.lower() == typed.lower()
        }
        nearest = get_close_matches(typed.lower()[:80], by_lower, n=1, cutoff=0.75)
        return f"Did you mean {by_lower[nearest[0]]}?" if nearest else otherwise

    def hosts(self, at: Directive, text: str) -> list[str] | None:
        """The names in a host list, or None once it is reported as bad."""
        try:
            if self._hosts > MAX_HOSTS_IN_ALL:
                raise hostlist.HostlistError(f"the files' lists come to over {MAX_HOSTS_IN_ALL:,} names")
            hosts = hostlist.expand(text)
        except hostlist.HostlistError as why:
            message = f"{quote(text)} can't be used as a host list: {why}."
            self.error("bad-hostlist", at, message, "Write it like gpu[01-04,09],login.")
            return None
        self._hosts += len(hosts)
        return hosts


def _unsigned(word: str) -> str:
    """The same for a word and its opposite, which is no correction of it."""
    return re.sub(r"^(?:no_?|(?:en|dis)able_?)", "", word.lower())


def _mask_quotes(words: str, visible: str) -> str:
    return re.sub(r"`([^`]*)`", lambda quoted: quoted[0] if quoted[1] in visible else f"`{MASK}`", words)
