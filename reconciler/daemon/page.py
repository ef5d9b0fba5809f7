"""The status page: plain HTML with no script. Text enters it only through `_tag`, which escapes it."""

from collections import Counter
from html import escape
from importlib.resources import files

from reconciler.daemon.status_cache import Overview
from reconciler.findings import Finding, counted
from reconciler.spec.policy import stages
from reconciler.state.gate_text import gate_lines
from reconciler.state.status import State, Status

_STYLE = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
_MOST_ON_A_CARD = 12
# These run side by side, and their time is also that of the step `judge`.
_WITHIN_JUDGE = ("replay", "trial")


class _Html(str):
    """Markup that is already safe."""


def _tag(name: str, *children: str, **attributes: str) -> _Html:
    marks = "".join(f' {key.rstrip("_")}="{escape(value)}"' for key, value in attributes.items())
    inner = "".join(child if isinstance(child, _Html) else escape(child) for child in children)
    return _Html(f"<{name}{marks}>{inner}</{name}>")


def render_page(fleet: Overview) -> str:
    clusters = sorted(fleet.clusters, key=lambda status: status.state is State.LIVE)
    counts = Counter(status.state for status in clusters)
    tally = ", ".join(f"{counts[state]} {state}" for state in State if counts[state])
    if blocked := sum(bool(each.gate and each.gate.is_blocked) for each in clusters):
        tally += f"; {blocked} blocked by a change that is not proved"
    if not fleet.leading:
        tally = "This replica is standing by. The leader has the fleet's state, and so has slurmcd status."
    body = _tag(
        "body",
        _tag("h1", "slurmcd"),
        _tag(
            "p", _tag("code", fleet.source), *([" at ", _revision(fleet.revision)] if fleet.revision else [])
        ),
        *(_tag("p", problem, class_="problem", role="alert") for problem in fleet.problems),
        _tag("p", tally or "No clusters yet.", class_="tally"),
        *([_rollout(fleet)] if any(each.after or each.gate for each in clusters) else []),
        *([_overview(clusters)] if clusters else []),
        *map(_details, clusters),
    )
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8"><meta http-equiv="refresh" content="10">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>slurmcd</title><style>{_STYLE}</style></head>{body}</html>"
    )


def _rollout(fleet: Overview) -> _Html:
    """A row for each stage. Clusters that run the same commit and wait for the same thing share a card."""
    stage_of = stages({each.name: each.after for each in fleet.clusters})
    cards: dict[int, dict[object, list[Status]]] = {}
    for each in fleet.clusters:
        failures = tuple(one.message for one in each.findings if one.id == "smoke-failed")
        likeness = each.state, each.live_revision, each.gate and (each.gate.reason, each.gate.ahead), failures
        cards.setdefault(stage_of[each.name], {}).setdefault(likeness, []).append(each)
    rows = [
        _tag("li", *(_card(alike, fleet.revision) for alike in cards[stage].values()))
        for stage in sorted(cards)
    ]
    return _tag("div", _tag("h2", "Rollout"), _tag("ol", *rows), class_="rollout")


def _card(alike: list[Status], head: str) -> _Html:
    first = alike[0]
    links = [part for each in alike[:_MOST_ON_A_CARD] for part in (_link(each), " ")]
    more = f"and {len(alike) - _MOST_ON_A_CARD} more " * (len(alike) > _MOST_ON_A_CARD)
    is_at_head = first.live_revision == head
    notes = [first.message * (len(alike) == 1 or first.state is State.WAITING), *gate_lines(first)]
    smoke = [each.message for each in first.findings if each.id == "smoke-failed"]
    is_blocked = bool(smoke or (first.gate and first.gate.is_blocked))
    ahead = (
        f", and {counted(len(first.gate.ahead), 'later commit')}" if first.gate and first.gate.ahead else ""
    )
    return _tag(
        "div",
        _tag("p", _tag("b", *links, more), _state(first)),
        _tag("p", "Runs ", _revision(first.live_revision), ", the newest commit" * is_at_head, ahead),
        *(_tag("p", _tag("small", each)) for each in (*notes, *smoke) if each),
        class_="card" + (" blocked" if is_blocked else " arrived" * is_at_head),
    )


def _link(status: Status) -> _Html:
    return _tag("a", status.name, href=f"#{status.name}")


def _overview(clusters: list[Status]) -> _Html:
    headings = ("Cluster", "State", "Desired", "Live", "Since")
    rows = []
    for status in clusters:
        revisions = _revision(status.desired_revision), _revision(status.live_revision)
        rows.append(
            _tag(
                "tr",
                *(_tag("td", cell) for cell in (_link(status), _state(status), *revisions, status.since)),
            )
        )
    head = _tag("thead", _tag("tr", *(_tag("th", heading, scope="col") for heading in headings)))
    return _tag("div", _tag("table", head, _tag("tbody", *rows)), class_="overview")


def _details(status: Status) -> _Html:
    parts = [_tag("h2", status.name, " ", _state(status))]
    if status.message:
        parts.append(_tag("p", status.message))
    parts += [_tag("p", line) for line in gate_lines(status)]
    if status.commit:
        approval = f", approved by {status.approved_by}" * bool(status.approved_by)
        subject = _tag("q", status.commit.subject)
        made = f" by {status.commit.author} at {status.commit.at}{approval}"
        parts.append(_tag("p", _revision(status.commit.revision), " ", subject, made, class_="commit"))
    if status.health:
        nodes = [
            _tag("li", _tag("code", each.name), f" is {each.state}", each.reason and f": {each.reason}")
            for each in status.health.unavailable
        ]
        parts += [
            _tag("h3", "Health"),
            _tag("p", str(status.health)),
            _tag("ul", *nodes) if nodes else _Html(),
        ]
    if status.findings:
        parts += [_tag("h3", "Findings"), _tag("ul", *map(_finding, status.findings), class_="findings")]
    if status.next_step:
        parts += [_tag("h3", status.next_step[0]), _tag("pre", status.next_step[1])]
    if status.changes:
        is_earlier = status.state in (State.HELD, State.REJECTED, State.WAITING)
        heading = "Last change" + ", by an earlier commit" * is_earlier
        parts += [_tag("h3", heading), _tag("pre", "\n".join(status.changes))]
    if status.steps:
        total = sum(seconds for step, seconds in status.steps.items() if step not in _WITHIN_JUDGE)
        rows = [_step(step, seconds, total) for step, seconds in status.steps.items()]
        parts += [_tag("h3", f"Time per step ({total:.2f} s in all)"), _tag("table", *rows, class_="steps")]
    parts.append(
        _tag("p", _tag("small", "Earlier commits: ", _tag("code", f"slurmcd history {status.name}")))
    )
    return _tag("section", *parts, id=status.name)


def _finding(finding: Finding) -> _Html:
    return _tag(
        "li",
        _tag("code", f"{finding.file}:{finding.line}"),
        f" {finding.severity}: {finding.message} ",
        _tag("small", finding.id),
        _tag("pre", finding.text) if finding.text else "",
        _tag("p", f"Fix: {finding.fix}") if finding.fix else "",
        class_=finding.severity,
    )


def _step(step: str, seconds: float, total: float) -> _Html:
    bar = _tag("div", class_="bar", style=f"width:{seconds / (total or 1):.1%}")
    return _tag("tr", _tag("th", step, scope="row"), _tag("td", f"{seconds * 1000:,.0f} ms"), _tag("td", bar))


def _state(status: Status) -> _Html:
    return _tag("span", status.state.value, class_=f"state {status.state}")


def _revision(revision: str | None) -> str:
    return _tag("code", revision[:7], title=revision) if revision else "none"
