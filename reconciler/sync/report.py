"""The end of every pass: the outcome goes into the record, its history and a Kubernetes Event."""

import time
from collections.abc import Sequence
from dataclasses import replace

from reconciler.candidate import in_order
from reconciler.findings import Finding, errors_in, warning
from reconciler.guards.hold import Hold
from reconciler.kube.events import post_event
from reconciler.redaction import redact
from reconciler.state.record import OUTSIDE_WINDOW
from reconciler.state.requests import token_of
from reconciler.state.status import Commit, Gate, State, Status, Wait, seconds_at, seconds_since, timestamp
from reconciler.sync.context import Context

# These keep the record well below the 1 MiB that a ConfigMap holds.
_MOST_HISTORY = 30
_MOST_FINDINGS = 50
_MOST_CHANGES = 50
_MOST_CHARACTERS = 1000
_MOST_OF_A_NAME = 200


def status_of(context: Context, state: State, findings: Sequence[Finding] = (), message: str = "") -> Status:
    errors, sifted = errors_in(findings), context.memory.silence.sift(findings)
    if errors and not message:
        message = f"{errors[0].file}:{errors[0].line}: {errors[0].message}"
    last, gate = context.record.status, _gate(context)
    if gate and state is State.WAITING:
        message = f"Waiting for {gate.reason}."
    # What was rolled back is not the last change of any later state.
    is_undone = last is not None and last.state is State.ROLLED_BACK and state is not State.ROLLED_BACK
    changed = bool(context.memory.changes) or last is None or is_undone
    # A commit that leaves a live cluster as it was does not take the credit for its last change.
    kept = last if last and not changed and last.state is state is State.LIVE else None
    return Status(
        name=context.site.name,
        namespace=context.site.namespace,
        state=state,
        desired_revision=context.revision,
        live_revision=context.revision if state is State.LIVE else context.live_revision,
        message=_cut(message),
        findings=tuple(
            replace(each, message=_cut(each.message), fix=_cut(each.fix), text=_cut(each.text))
            for each in in_order(sifted.shown)[:_MOST_FINDINGS]
        ),
        silenced=len(sifted.silenced),
        changes=tuple(map(_cut, context.memory.changes[:_MOST_CHANGES]))
        if changed or not last
        else last.changes,
        commit=kept.commit if kept else _fit_to_show(context.commit),
        approved_by=kept.approved_by if kept else _cut(context.approved_by, _MOST_OF_A_NAME),
        steps=dict(context.memory.steps) if changed or not last else last.steps,
        since=timestamp(time.time()),
        health=last.health if last else None,
        gate=gate,
        after=tuple(context.record.rollout.after),
    )


def _gate(context: Context) -> Gate | None:
    """Its expected end is kept while that hardly moves, so that a long wait writes nothing."""
    behind, last = context.course.behind, context.record.status
    if (gate := context.window or (behind.gate if behind else None)) is None:
        return None
    until = last.gate.until if last and last.gate else ""
    leeway = max(2, -seconds_since(gate.until) / 20) if gate.until and gate.upstream else 0
    is_near = abs(seconds_at(until) - seconds_at(gate.until)) <= leeway
    return replace(gate, reason=_cut(gate.reason), until=until if is_near else gate.until)


def report(
    context: Context,
    state: State,
    findings: Sequence[Finding] = (),
    message: str = "",
    *,
    holds: Sequence[Hold] = (),
    wait: Wait | None = None,
) -> Status:
    """Writes nothing if nothing is new. A commit that leaves a live cluster as it was is not new."""
    record, last, findings = context.record, context.record.status, [*findings, *context.notes]
    findings += record.directory.warnings if record.directory else []
    if record.rollout.has_failed_smoke and context.course.soaks:
        findings.append(_smoke_failed(context))
    # Only what is shown can be approved. Any others come up once these have been.
    shown = set(in_order(list(findings))[:_MOST_FINDINGS])
    record.held = [each.hazard for each in holds if each.finding in shown]
    status = replace(status_of(context, state, findings, message), wait=wait, holds=token_of(record.held))
    record.held_inputs = context.inputs if holds else ""
    if state is State.WAITING and status.gate and not status.gate.upstream:
        record.held = [OUTSIDE_WINDOW]
    same_turn = last is not None and (last.state, last.desired_revision) == (state, context.revision)
    if (
        last
        and last.state is state
        and (same_turn or (state is State.LIVE and context.may_carry))
        and not context.memory.changes
    ):
        status = replace(status, since=last.since)
        if _shown(last) == _shown(status):
            context.save()
            return status
    elif last and same_turn:
        status = replace(
            status, since=last.since, steps=last.steps if state is State.APPLYING else status.steps
        )
    record.status = status
    # A repair or a change of topology comes with no new commit.
    is_news = not same_turn or (state is State.LIVE and bool(context.memory.changes))
    if state is not State.APPLYING:
        # Those of a commit on the way have an entry of their own.
        own = () if context.course.behind and context.course.is_live else context.memory.changes[:10]
        _remember(context, replace(status, changes=tuple(map(_cut, own))))
        context.memory.changes = ()
    context.save()
    if is_news and state is not State.APPLYING:
        _announce(context, status)
    return status


def _shown(status: Status) -> object:
    return status.findings, status.silenced, status.message, status.holds, status.gate, status.after


def _smoke_failed(context: Context) -> Finding:
    message = (
        f"The clusters after this one wait for its smoke job, which {context.record.rollout.smoke_note}."
    )
    return warning(
        "smoke-failed", context.site.origin, message, "Correct the change, or the script that `smoke` names."
    )


def report_on_the_way(context: Context, findings: Sequence[Finding], *, is_new: bool) -> None:
    """A commit is live while later ones wait. The state is theirs, and the history has both."""
    status = status_of(context, State.LIVE, findings)
    if is_new:
        _remember(context, replace(status, changes=tuple(map(_cut, context.memory.changes[:10]))))
    if is_new or context.memory.changes:
        _announce(context, status)


def _remember(context: Context, status: Status) -> None:
    history = context.record.history
    if history and (history[0].state, history[0].desired_revision) == (status.state, status.desired_revision):
        return
    brief = replace(status, findings=tuple(errors_in(status.findings)[:3]), health=None, gate=None)
    context.record.history = thinned([brief, *history])


def thinned(history: list[Status]) -> list[Status]:
    """The ups and downs of one commit must not push the other commits, or an approval, out."""
    if len(history) > _MOST_HISTORY:
        for place in range(len(history) - 1, _MOST_HISTORY // 2, -1):
            entry, newer = history[place], history[place - 1]
            if entry.desired_revision == newer.desired_revision and entry.approved_by in (
                "",
                newer.approved_by,
            ):
                return history[:place] + history[place + 1 :]
    return history[:_MOST_HISTORY]


def _announce(context: Context, status: Status) -> None:
    ref = context.store.ref
    message = f"{status.desired_revision[:12]}: {status.message or '; '.join(status.changes)}"
    is_well = status.state in (State.LIVE, State.WAITING, State.SUSPENDED)
    post_event(context.site.kube, ref, status.state.value, message, status.since, warns=not is_well)


def _fit_to_show(commit: Commit | None) -> Commit | None:
    return commit and replace(
        commit, author=_cut(commit.author, _MOST_OF_A_NAME), subject=_cut(commit.subject, _MOST_OF_A_NAME)
    )


def _cut(text: str, most: int = _MOST_CHARACTERS) -> str:
    # A file's name need not be UTF-8.
    text = redact(text).encode(errors="replace").decode()
    return text if len(text) <= most else text[: most - 3] + "..."
