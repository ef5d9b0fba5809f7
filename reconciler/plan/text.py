"""A plan for a terminal, and as JSON."""

import json
from collections.abc import Iterable, Iterator

from reconciler.findings import first_few
from reconciler.plan.fold import Group, groups_of, rollout_lines
from reconciler.plan.model import FleetPlan, Turn
from reconciler.plan.printing import finding_lines, printable

_MOST_NAMES = 20


def as_text(plan: FleetPlan) -> str:
    return "".join([*map(group_as_text, groups_of(plan)), rollout_as_text(plan.rollout)])


def group_as_text(group: Group) -> str:
    return _joined(_group_lines(group))


def rollout_as_text(turns: list[Turn]) -> str:
    lines = [f"  {each}" for each in rollout_lines(turns, _MOST_NAMES)]
    return _joined(["Rollout", *lines] if lines else [])


def as_json(plan: FleetPlan) -> str:
    whole = {
        "base": plan.base or None,
        "clusters": [each.to_json() for each in plan.clusters],
        "groups": [each.names for each in groups_of(plan)],
        "rollout": [each.to_json() for each in plan.rollout],
    }
    return json.dumps(whole, indent=2) + "\n"


def _group_lines(group: Group) -> Iterator[str]:
    yield f"{first_few(group.names, _MOST_NAMES)}: {group.diff.verdict}".rstrip()
    if group.alert:
        yield f"  !! {group.alert}"
    for title, lines in group.sections:
        yield f"  {title}"
        yield from (f"    {line}" for line in lines)
    yield from finding_lines(group.diff.findings)


def _joined(lines: Iterable[str]) -> str:
    return "".join(f"{printable(line)}\n" for line in lines)
