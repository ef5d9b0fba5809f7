"""Findings and changes as text for a terminal."""

import sys
from collections.abc import Iterable, Sequence

from reconciler.findings import Finding
from reconciler.plan.printing import finding_lines
from reconciler.plan.printing import printable as printable

_MOST_CHANGES = 12


def last_change(changes: Sequence[str]) -> list[str]:
    """Under a heading, since it may be older than the commit that is live."""
    shown = [*changes[:_MOST_CHANGES], *(["and more"] if len(changes) > _MOST_CHANGES else [])]
    return ["Last change:", *(printable(f"  {line}") for line in shown)] if shown else []


def findings_as_text(findings: Iterable[Finding]) -> str:
    return "\n".join(map(printable, finding_lines(findings)))


def point_to_explain(findings: Iterable[Finding]) -> None:
    """Once for a command's whole output, and on stderr, so that a program reads only findings."""
    if first := next(iter(findings), None):
        sys.stdout.flush()
        print(f"To learn more about a finding: slurmcd explain {first.id}", file=sys.stderr)
