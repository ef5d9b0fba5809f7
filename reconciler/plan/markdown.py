"""A plan for a pull request.

Every text of a user's is in a code span or a fenced block, where it can't mention, link, or end the markup.
"""

import re
from collections.abc import Iterator

from reconciler.findings import counted, first_few
from reconciler.plan.fold import Group, groups_of, headline, rollout_lines
from reconciler.plan.model import FleetPlan
from reconciler.plan.printing import finding_lines, printable

_MOST_COLUMNS = 400
# The most lines in a block and the most names in a list, from the whole plan down to its outline.
_DETAIL = ((100_000, 100), (100, 30), (30, 10), (10, 10), (3, 5))
_CUT = "*Detail is cut to fit. `slurmcd diff` prints all of it.*"


def as_markdown(plan: FleetPlan, most_characters: int = 60000) -> str:
    groups = groups_of(plan)
    for level, (lines, names) in enumerate(_DETAIL):
        parts = [*_parts(plan, groups, lines, names)]
        if len(text := _joined([*parts, _CUT] if level else parts)) <= most_characters:
            return text
    # Whole parts go, from the end, so that no fence is left open.
    kept, room = [], most_characters - len(_joined([_left_out(len(parts))]))
    for part in parts:
        if (room := room - len(part) - 2) < 0:
            break
        kept.append(part)
    return _joined([*kept, _left_out(len(parts) - len(kept))])[: max(most_characters, 0)]


def _left_out(count: int) -> str:
    return (
        f"*Detail is cut to fit, and {counted(count, 'more part')} left out. `slurmcd diff` prints it all.*"
    )


def _joined(parts: list[str]) -> str:
    return "\n\n".join(parts) + "\n"


def _parts(plan: FleetPlan, groups: list[Group], most_lines: int, most_names: int) -> Iterator[str]:
    """What matters most comes first."""
    yield f"**{headline(plan)}**"
    loud = [each for each in groups if each.alert and each.diff.event != "added"]
    if alerts := [f"- {first_few(each.names, most_names)}: {each.alert}" for each in loud]:
        yield f"### :warning: Clusters at risk\n\n{_block(alerts, max(most_lines, 20), 'diff')}"
    if order := [*rollout_lines(plan.rollout, most_names)]:
        yield f"### Rollout\n\n{_block(order, max(most_lines, 20))}"
    for group in groups:
        yield "\n\n".join(_group(group, most_lines, most_names))


def _group(group: Group, most_lines: int, most_names: int) -> Iterator[str]:
    names = first_few([_span(each) for each in group.names], most_names)
    states = ", ".join(filter(None, [group.diff.event, group.diff.verdict]))
    yield f"### {names}{f': {states}' * bool(states)}"
    if findings := finding_lines(group.diff.findings):
        yield _block(findings, max(most_lines, 9))
    files = [each for each in group.sections if each[0].startswith("File ")]
    for title, lines in group.sections:
        if title == "Objects" or (group.diff.event == "added" and title == "Slurm"):
            yield f"<details><summary>{title}</summary>\n\n{_block(lines, most_lines)}\n\n</details>"
        elif not title.startswith("File "):
            yield f"**{title}**\n\n{_block(lines, most_lines)}"
    for title, lines in files[:most_lines]:
        yield f"**File** {_span(title.removeprefix('File '))}\n\n{_block(lines, most_lines, 'diff')}"
    if len(files) > most_lines:
        yield f"And {counted(len(files) - most_lines, 'more file')}."


def _block(lines: list[str], most: int, language: str = "text") -> str:
    shown = [_short(each) for each in lines[:most]]
    shown += [f"(and {counted(len(lines) - most, 'more line')})"] * (len(lines) > most)
    text = "\n".join(shown)
    fence = _ticks_around(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _span(text: str) -> str:
    text = _short(text)
    ticks, padding = _ticks_around(text, 1), " " * ("`" in text)
    return f"{ticks}{padding}{text}{padding}{ticks}"


def _short(line: str) -> str:
    line = printable(line)
    return line if len(line) <= _MOST_COLUMNS else f"{line[:_MOST_COLUMNS]} (cut)"


def _ticks_around(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
