"""When a cluster takes a change: `after`, `soak` and `windows` in its cluster.yaml."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from reconciler.findings import Finding, Origin, did_you_mean, error, warning
from reconciler.spec.bases import names_in
from reconciler.spec.value import Value
from reconciler.spec.windows import Window, read_windows

MAX_UPSTREAMS = 100
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_MOST_SOAK = 30 * _UNITS["d"]


@dataclass(frozen=True)
class Policy:
    # Its upstreams, each with the line that names it.
    after: Mapping[str, Origin] = field(default_factory=dict)
    # In seconds.
    soak: int = 0
    windows: tuple[Window, ...] = ()


def duration(seconds: float) -> str:
    """As `soak` is written, to its two largest units."""
    parts, left = list[str](), round(seconds)
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        parts += [f"{count}{unit}" * bool(count)] if count or parts else []
    return "".join(parts[:2]) or "0s"


def read_policy(name: str, settings: Value, own: Origin) -> tuple[Policy, list[Finding]]:
    windows, findings = read_windows(settings.get("windows"), own)
    named = {each.text: each.origin or own for each in names_in(settings.get("after"))}
    # A base may say `after: [staging]` for all that extend it, staging among them.
    after = {other: at for other, at in named.items() if other != name or at.file == own.file}
    if len(after) > MAX_UPSTREAMS:
        message = f"A cluster may come after at most {MAX_UPSTREAMS} others."
        findings.append(error("too-large", settings.get("after").origin or own, message, "Name fewer."))
    soak = settings.get("soak")
    seconds = seconds_in(soak.text) if soak.text else 0
    if seconds is None:
        message = f"soak must be a time of at most {duration(_MOST_SOAK)}, not {soak.text[:40]!r}."
        findings.append(
            error("bad-setting", soak.origin or own, message, "Write it as 90s, 30m, 1h30m or 2d.")
        )
    elif seconds and not after and soak.origin and soak.origin.file == own.file:
        message = (
            "soak has no effect here: it is how long a change must have run on the clusters in `after`, "
            "and this one has no `after`."
        )
        findings.append(
            warning("no-effect", soak.origin, message, "Move it to the clusters that come later.")
        )
    return Policy(after, seconds or 0, windows), findings


def seconds_in(text: str) -> int | None:
    if not re.fullmatch(r"0|([0-9]{1,7}[dhms] ?){1,4}", text):
        return None
    seconds = sum(int(count) * _UNITS[unit] for count, unit in re.findall(r"([0-9]+)([dhms])", text))
    return seconds if seconds <= _MOST_SOAK else None


def stages(after: Mapping[str, Collection[str]]) -> dict[str, int]:
    """From 0, for those that come after none. Those in or behind a circle share the last."""
    found: dict[str, int] = {}
    left = {name: {*others} & after.keys() for name, others in after.items()}
    for stage in range(len(after)):
        ready = [name for name, others in left.items() if others <= found.keys()] or [*left]
        found |= dict.fromkeys(ready, stage)
        left = {name: others for name, others in left.items() if name not in found}
    return found


def order_errors(name: str, names: Collection[str], policy_of: Callable[[str], Policy]) -> list[Finding]:
    """What would keep that cluster waiting for ever. `names` are all the clusters of its branch."""
    findings = []
    for upstream, at in policy_of(name).after.items():
        if upstream not in names:
            message = f"This cluster comes after {upstream[:60]}, and the branch has no cluster of that name."
            fix = did_you_mean(
                upstream,
                [each for each in names if each != name and name not in policy_of(each).after],
                "If that one is deleted or renamed, correct `after`.",
            )
            findings.append(error("unknown-upstream", at, message, fix))
        elif way := _way(upstream, name, names, policy_of):
            message = f"These would wait for one another: {' after '.join([name, *way])}."
            findings.append(error("after-cycle", at, message, "Remove one of those names from its `after`."))
    return findings


def _way(start: str, goal: str, names: Collection[str], policy_of: Callable[[str], Policy]) -> list[str]:
    came_from, pending = {start: ""}, [start]
    while pending and goal not in came_from:
        here = pending.pop()
        for upstream in policy_of(here).after:
            if upstream in names and upstream not in came_from:
                came_from[upstream] = here
                pending.append(upstream)
    way = [goal] if goal in came_from else []
    while way and came_from[way[-1]]:
        way.append(came_from[way[-1]])
    return way[::-1]
