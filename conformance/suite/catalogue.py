"""Every check, found by importing conformance/checks/."""

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import import_module
from itertools import groupby

from conformance import checks
from conformance.suite.check import Check, check_of
from reconciler.findings import Trouble


def catalogue() -> list[Check]:
    found: list[Check] = []
    for module in pkgutil.walk_packages(checks.__path__, f"{checks.__name__}."):
        found += filter(None, map(check_of, vars(import_module(module.name)).values()))
    return found


def selected(patterns: Sequence[str]) -> list[Check]:
    """The checks that match any area, id or glob. With no pattern, all of them."""

    def matches(check: Check, pattern: str) -> bool:
        return check.area == pattern or fnmatchcase(check.id, pattern)

    every = catalogue()
    for pattern in patterns:
        if not any(matches(each, pattern) for each in every):
            raise Trouble(f"No check matches {pattern!r}.", "`slurmcd conformance list` shows their ids.")
    return [each for each in every if not patterns or any(matches(each, pattern) for pattern in patterns)]


def as_markdown(every: Sequence[Check]) -> str:
    lines = []
    for area, members in groupby(every, lambda each: each.area):
        about = import_module(f"{checks.__name__}.{area}").__doc__
        lines += [f"### {area}", "", str(about), "", "| Id | Requirement | Notes |", "|---|---|---|"]
        for each in members:
            notes = [
                "control" if each.kind == "control" else "",
                f"Slurm {each.since}+" if each.since else "",
                "disruptive" if each.disruptive else "",
                *(f"needs `{need}`" for need in sorted(each.needs)),
            ]
            lines.append(f"| `{each.id}` | {each.must} | {', '.join(filter(None, notes))} |")
        lines.append("")
    return "\n".join(lines)
