"""A user's text and findings, made safe for a terminal."""

from collections.abc import Iterable

from reconciler.findings import Finding


def printable(text: str) -> str:
    """Show control and invisible characters as escapes, so that a user's text can't drive the terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def finding_lines(findings: Iterable[Finding]) -> list[str]:
    lines = []
    for finding in findings:
        lines.append(f"{finding.file}:{finding.line}: {finding.severity}: {finding.message} [{finding.id}]")
        if finding.text:
            lines.append(f"    | {finding.text}")
        if finding.fix:
            lines.append(f"    fix: {finding.fix}")
    return lines
