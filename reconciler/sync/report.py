"""The last step: the outcome goes into the record, its history and a Kubernetes Event."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from reconciler.candidate import in_order
from reconciler.findings import Finding, errors_in
from reconciler.kube.client import ApiError
from reconciler.state.status import State, Status
from reconciler.sync.run import Run

# These keep the record well below the 1 MiB that a ConfigMap holds.
_MOST_HISTORY = 30
_MOST_FINDINGS = 50
_MOST_CHANGES = 50
_MOST_CHARACTERS = 1000


def status_of(run: Run, state: State, findings: Sequence[Finding] = (), message: str = "") -> Status:
    errors = errors_in(findings)
    if errors and not message:
        message = f"{errors[0].file}:{errors[0].line}: {errors[0].message}"
    last = run.record.status
    # What was rolled back is not the last change of any later state.
    is_undone = last is not None and last.state is State.ROLLED_BACK and state is not State.ROLLED_BACK
    changed = bool(run.memory.changes) or last is None or is_undone
    return Status(
        name=run.site.name,
        namespace=run.site.namespace,
        state=state,
        desired_revision=run.revision,
        live_revision=run.revision if state is State.LIVE else run.live_revision,
        message=_cut(message),
        findings=tuple(
            replace(each, message=_cut(each.message), fix=_cut(each.fix), text=_cut(each.text))
            for each in in_order(list(findings))[:_MOST_FINDINGS]
        ),
        changes=tuple(map(_cut, run.memory.changes[:_MOST_CHANGES])) if changed or not last else last.changes,
        steps=dict(run.memory.steps) if changed or not last else last.steps,
        since=datetime.now(UTC).isoformat(timespec="seconds"),
    )


def report(run: Run, state: State, findings: Sequence[Finding] = (), message: str = "") -> Status:
    """Writes nothing if nothing is new. A commit that leaves a live cluster as it was is not new."""
    record, last = run.record, run.record.status
    status = status_of(run, state, findings, message)
    same_turn = last is not None and (last.state, last.desired_revision) == (state, run.revision)
    if (
        last
        and last.state is state
        and (same_turn or (state is State.LIVE and run.may_carry))
        and not run.memory.changes
    ):
        status = replace(status, since=last.since)
        if (last.findings, last.message) == (status.findings, status.message):
            run.save()
            return status
    elif last and same_turn:
        status = replace(
            status, since=last.since, steps=last.steps if state is State.APPLYING else status.steps
        )
    record.status = status
    # A repair or a change of topology comes with no new commit.
    is_news = not same_turn or (state is State.LIVE and bool(run.memory.changes))
    if state is not State.APPLYING:
        _remember(run, replace(status, changes=run.memory.changes))
        run.memory.changes = ()
    run.save()
    if is_news and state is not State.APPLYING:
        _announce(run, status)
    return status


def _remember(run: Run, status: Status) -> None:
    history = run.record.history
    if history and (history[0].state, history[0].desired_revision) == (status.state, status.desired_revision):
        return
    brief = replace(status, findings=tuple(errors_in(status.findings)[:3]), changes=status.changes[:10])
    run.record.history = [brief, *history][:_MOST_HISTORY]


def _announce(run: Run, status: Status) -> None:
    ref = run.record.ref
    event = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{ref.name}.", "namespace": ref.namespace},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": ref.kind,
            "namespace": ref.namespace,
            "name": ref.name,
        },
        "type": "Normal" if status.state in (State.LIVE, State.SUSPENDED) else "Warning",
        "reason": status.state.value,
        "message": f"{status.desired_revision[:12]}: {status.message or '; '.join(status.changes)}"[:1000],
        "source": {"component": "slurmcd"},
        "firstTimestamp": status.since,
        "lastTimestamp": status.since,
        "count": 1,
    }
    # The record has it already, so a lost Event must not fail the pass.
    with suppress(ApiError):
        run.site.kube.request("POST", run.site.kube.path("v1", "Event", ref.namespace), body=event)


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 3] + "..."
