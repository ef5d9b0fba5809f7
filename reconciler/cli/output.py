"""Findings and changes as text for a terminal."""

from collections.abc import Iterable, Sequence

from reconciler.findings import Finding

_MOST_CHANGES = 12


def printable(text: str) -> str:
    """Show control and invisible characters as escapes, so that a user's text can't drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def last_change(changes: Sequence[str]) -> list[str]:
    """Under a heading, since it may be older than the commit that is live."""
    shown = [*changes[:_MOST_CHANGES], *(["and more"] if len(changes) > _MOST_CHANGES else [])]
    return ["Last change:", *(printable(f"  {line}") for line in shown)] if shown else []


def findings_as_text(findings: Iterable[Finding]) -> str:
    lines = []
    for finding in findings:
        lines.append(f"{finding.file}:{finding.line}: {finding.severity}: {finding.message} [{finding.id}]")
        if finding.text:
            lines.append(f"    | {finding.text}")
        if finding.fix:
            lines.append(f"    fix: {finding.fix}")
    return "\n".join(map(printable, lines))
