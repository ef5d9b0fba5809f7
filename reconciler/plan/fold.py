"""Clusters with the same change as one group, and a plan's parts as lines that any format can print."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from reconciler.findings import counted, first_few
from reconciler.plan.model import Diff, FleetPlan, Turn
from reconciler.spec.policy import duration

# In a line that differs between a group's clusters only by their names.
OWN_NAME = "<cluster>"
# No file with this is loaded, so it can't be taken for a user's text.
_MARK = "\0"

Section = tuple[str, list[str]]


@dataclass(frozen=True)
class Group:
    names: list[str]
    # The first one's, for what they have in common: the verdict and the findings.
    diff: Diff
    alert: str
    sections: list[Section]


def sections_of(diff: Diff) -> list[Section]:
    sections = [
        ("Slurm", diff.slurm),
        ("Nodes", diff.nodes),
        ("Users and groups", diff.users),
        ("Secrets", diff.secrets),
        ("Settings", diff.settings),
        *((f"File {name}", lines) for name, lines in diff.files.items()),
        ("Objects", diff.objects),
        ("Effects", diff.effects),
        ("Not known without the cluster", diff.unknown),
    ]
    return [(title, lines) for title, lines in sections if lines]


def alone(diff: Diff) -> Group:
    return Group([diff.name], diff, diff.alert, sections_of(diff))


def groups_of(plan: FleetPlan) -> list[Group]:
    """The stopped ones come first, and then those with an alert."""
    alike: dict[object, list[Diff]] = {}
    for diff in plan.clusters:
        alike.setdefault(_without_its_name(diff), []).append(diff)
    groups = [_joined(some) if len(some) > 1 else alone(some[0]) for some in alike.values()]
    return sorted(groups, key=lambda each: (not each.diff.is_stopped, not each.alert))


def _without_its_name(diff: Diff) -> object:
    sections = [("", [diff.alert]), *sections_of(diff)]
    lines = tuple((title, *(_marked(each, diff.name) for each in some)) for title, some in sections)
    return lines, tuple(diff.findings)


def _joined(diffs: list[Diff]) -> Group:
    first = diffs[0]

    def shared(line: str) -> str:
        return _marked(line, first.name).replace(_MARK, OWN_NAME)

    sections = [(title, [*map(shared, lines)]) for title, lines in sections_of(first)]
    return Group([each.name for each in diffs], first, shared(first.alert), sections)


def _marked(line: str, name: str) -> str:
    return re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", _MARK, line) if name in line else line


def headline(plan: FleetPlan) -> str:
    """It holds no text of a user's."""
    against = f"since {plan.base[:7]}" if plan.base else "against what is live"
    if plan.is_empty:
        return f"No cluster changes {against}."
    counts = {
        "stopped": sum(each.is_stopped for each in plan.clusters),
        **{
            event: sum(each.event == event for each in plan.clusters)
            for event in ("deleted", "renamed", "moved", "replaced", "ungated", "added")
        },
        "with restarts": sum(bool(each.restarts) for each in plan.clusters),
    }
    details = ", ".join(f"{count} {what}" for what, count in counts.items() if count)
    return f"Changes to {counted(len(plan.clusters), 'cluster')} {against}{f': {details}' * bool(details)}."


def rollout_lines(turns: list[Turn], most_names: int) -> Iterator[str]:
    """Nothing where every cluster goes at once."""
    if not any(each.after or each.passes or each.windows for each in turns):
        return
    alike: dict[Turn, list[str]] = {}
    for turn in turns:
        alike.setdefault(replace(turn, name=""), []).append(turn.name)
    for turn, names in alike.items():
        yield f"{turn.stage}. {first_few(names, most_names)}: {'; '.join(_conditions(turn, most_names))}"


def _conditions(turn: Turn, most_names: int) -> Iterator[str]:
    if turn.after:
        soak = f" (soak {duration(turn.soak)})" * bool(turn.soak)
        yield f"after {first_few(turn.after, most_names)}{soak}"
    if turn.is_stopped:
        yield "stopped, and so is any cluster after it"
    elif turn.windows:
        unless = " if anything restarts" * (turn.window == "maybe")
        yield f"waits for a window{unless} ({' or '.join(turn.windows)})"
    elif not turn.after:
        yield "at once"
    if turn.passes and not turn.is_stopped:
        yield f"not tried on {first_few(turn.passes, most_names)}, which it does not reach"
    if turn.smoke:
        yield "then its smoke test must pass"
