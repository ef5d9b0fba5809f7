"""What slurmcd tells a user about their files: one shape for every check, step and command."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from typing import Any, Literal

from reconciler.redaction import redact

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, slots=True)
class Origin:
    """A place in the user's files. The path is relative to the repository, and lines count from 1."""

    file: str
    line: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class Finding:
    id: str
    severity: Severity
    file: str
    line: int
    message: str
    fix: str
    text: str = ""  # The offending line itself, where it is known.

    def __post_init__(self) -> None:
        # Here, so that no way of printing, sending or storing a finding can forget it.
        for name in ("message", "fix", "text"):
            object.__setattr__(self, name, redact(getattr(self, name)))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def error(id: str, at: Origin, message: str, fix: str, text: str = "") -> Finding:
    """It will fail."""
    return Finding(id, "error", at.file, at.line, message, fix, text)


def warning(id: str, at: Origin, message: str, fix: str, text: str = "") -> Finding:
    """It will do something that the user may not mean."""
    return Finding(id, "warning", at.file, at.line, message, fix, text)


def info(id: str, at: Origin, message: str, fix: str = "") -> Finding:
    return Finding(id, "info", at.file, at.line, message, fix)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def silenced_note(count: int) -> str:
    """The end of a summary such as "0 errors, 1 warning"."""
    return f", {count} silenced" if count else ""


def first_few(items: Sequence[object], most: int) -> str:
    """Such as "a, b and 3 more"."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more


def did_you_mean(typed: str, known: Iterable[str], otherwise: str) -> str:
    close = get_close_matches(typed[:40], known, n=1)
    return f"Did you mean {close[0]}?" if close else otherwise


class Refusal(Exception):
    """The user's files can't be used, for the reasons in `findings`."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__("; ".join(f"{f.file}:{f.line}: {f.message}" for f in findings))
        self.findings = list(findings)


class Trouble(Exception):
    """Something other than the user's files is wrong, such as a remote that can't be reached.

    The message is one sentence with the cause, fit to print as it is, and `fix` says what to do.
    """

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(redact(message))
        self.fix = redact(fix)

    def finding(self, at: Origin) -> Finding:
        return error("unreachable", at, str(self), self.fix or "A daemon keeps trying by itself.")

    def findings(self, at: Origin) -> list[Finding]:
        """For a kind of trouble that may have several causes at once."""
        return [self.finding(at)]
