"""The gate for one pass: the commits from Git, the upstreams from their records, and the files to take."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reconciler.candidate import candidate_in
from reconciler.findings import Finding, errors_in
from reconciler.fleet.desired import Desired
from reconciler.fleet.timeline import Timeline, load_version
from reconciler.rollout.commits import CommitChange
from reconciler.rollout.gate import Choice, Gate
from reconciler.rollout.overlay import Overlay
from reconciler.rollout.proof import Proof, Reason, Upstream
from reconciler.rollout.runs import past_of
from reconciler.spec.tree import Tree
from reconciler.spec.windows import next_opening
from reconciler.state import status
from reconciler.state.record import OUTSIDE_WINDOW
from reconciler.state.rollout import Position, Rollout, Run
from reconciler.sync.context import Behind, Context
from reconciler.sync.gated import for_the_window

_MOST_LISTED = 50
Upstreams = Sequence[tuple[Upstream, Timeline]]


@dataclass
class Answers:
    """Of `_Files`, kept for the next pass. By a commit and those ahead of it."""

    specs: dict[tuple[str, ...], str] = field(default_factory=dict)
    errors: dict[tuple[str, ...], list[Finding]] = field(default_factory=dict)


def admit(
    context: Context, head: Desired, timeline: Timeline, answers: Answers, upstreams: Upstreams
) -> Desired | None:
    """Points the context at what the pass is to take, and returns that. None for only the stored release."""
    record, course, rollout = context.record, context.course, context.record.rollout
    may_wait = bool(upstreams or rollout.windows)
    start = _start(context, head) if may_wait else Position(revision=head.revision)
    if not (may_wait and start.is_reached) and start != rollout.position:
        rollout.position, rollout.let_by = start if may_wait else None, None
    # `status` shows a wait for a window under the head's id, whichever commit it is that needs one.
    approval = record.approval if record.approval and record.approval.revision == head.revision else None
    opens_window = approval is not None and OUTSIDE_WINDOW in approval.hazards
    opening = None if opens_window else next_opening(rollout.windows, time.time())

    files = _Files(head, timeline, answers, _commits_since(start, head, timeline, upstreams))
    gate = _gate(files, start, rollout, upstreams, is_window_open=opening is None)
    choice, deferred, commits = gate.choose(), gate.first_deferred(), files.commits
    if opening and deferred:
        why: status.Gate | None = for_the_window(opening, rollout.deferred[commits[deferred].revision])
    else:
        why, rollout.deferred = _for_the_upstream(gate.reason(), start.is_reached or not record.good), {}
    whole = Choice(len(commits) - 1, (), commits[-1].ours.spec)
    if choice != whole:
        shown = _with_commits(why, commits, choice) if why else None
        course.behind = Behind(
            revision=head.revision, commit=context.commit, gate=shown, errors=files.errors(whole)
        )
    if choice is None:
        return None

    revision, *ahead = files.revisions(choice)
    if choice.spec:
        position = Position(revision=revision, ahead=ahead)
        course.run = Run(position=position, spec=choice.spec, base=commits[choice.commit].ours.spec)
    course.to_defer = gate.to_defer(choice) if start.is_reached else []
    if rollout.let_by and not gate.is_past_the_approval(choice):
        context.approved_by = rollout.let_by.by
    if choice == whole:
        return head
    context.revision = (revision, *ahead)[-1]
    context.commit = head.history.commit(context.revision)
    if approval and opens_window:
        approval.revision = context.revision
    return replace(head, revision=context.revision, tree=files.tree(choice), folders=[files.folder(choice)])


def _gate(
    files: "_Files", start: Position, rollout: Rollout, upstreams: Upstreams, *, is_window_open: bool
) -> Gate:
    commits = files.commits
    first = commits[0].revision if len(commits) > 1 else ""
    proofs = [
        Proof(commits, upstream, theirs.entries(files.head.history, first) if first else {}, rollout.soak)
        for upstream, theirs in upstreams
    ]
    return Gate(
        commits,
        proofs,
        files,
        ahead=start.ahead,
        past=past_of(rollout),
        let_by=rollout.let_by.revision if rollout.let_by else "",
        deferred=() if is_window_open else rollout.deferred,
    )


def _start(context: Context, head: Desired) -> Position:
    record, live = context.record, context.live_revision or ""
    start = record.rollout.position or Position(revision=live)
    if not start.revision or (later := head.history.since(start.revision)) is None:
        return Position(revision=head.revision, is_reached=False)
    # A change that was under way when `after` was added.
    if not (record.rollout.position or record.failed or record.rests_on(record.good or "")):
        written = context.release(record.pending or record.active)
        return Position(revision=written.revision) if written and written.revision in later else start
    return start


def _commits_since(
    start: Position, head: Desired, timeline: Timeline, upstreams: Upstreams
) -> list[CommitChange]:
    history = head.history
    revisions = [*[""] * (not start.is_reached), start.revision, *(history.since(start.revision) or ())]
    theirs = {upstream.name: other.sides(history, revisions) for upstream, other in upstreams}
    ours = timeline.sides(history, revisions, history.is_trusted)
    return [
        CommitChange(revision, ours[number], {name: sides[number] for name, sides in theirs.items()})
        for number, revision in enumerate(revisions)
    ]


def _for_the_upstream(reason: Reason | None, has_history: bool) -> status.Gate | None:
    if reason is None:
        return None
    return status.Gate(
        reason=reason.text
        + ". The branch was rewritten, so all of it counts as one change" * (not has_history),
        upstream=reason.upstream,
        until="" if reason.seconds_left is None else status.timestamp(time.time() + reason.seconds_left),
        is_blocked=reason.is_blocked,
    )


def _with_commits(gate: status.Gate, commits: list[CommitChange], choice: Choice | None) -> status.Gate:
    start, ahead = (choice.commit, {*choice.ahead}) if choice else (0, set())
    later = range(len(commits) - 1, start, -1)
    return replace(
        gate,
        waiting=tuple(commits[each].revision for each in later if each not in ahead)[:_MOST_LISTED],
        ahead=tuple(commits[each].revision for each in later if each in ahead)[:_MOST_LISTED],
    )


@dataclass
class _Files:
    """Of each choice that the gate considers."""

    head: Desired
    timeline: Timeline
    answers: Answers
    commits: list[CommitChange]

    def are_whole(self, choice: Choice) -> bool:
        if (key := self.revisions(choice)) not in self.answers.specs:
            self.answers.specs[key] = load_version(self.tree(choice), self.folder(choice))[0].spec
        return self.answers.specs[key] == choice.spec

    def are_valid(self, choice: Choice) -> bool:
        is_trusted = choice.commit == 0 or self.head.history.is_trusted(self.commits[choice.commit].revision)
        return is_trusted and not self.errors(choice)

    def errors(self, choice: Choice) -> list[Finding]:
        if (key := self.revisions(choice)) not in self.answers.errors:
            self.answers.errors[key] = errors_in(
                candidate_in(self.tree(choice), self.folder(choice)).findings
            )
        return self.answers.errors[key]

    def revisions(self, choice: Choice) -> tuple[str, ...]:
        return tuple(self.commits[number].revision for number in (choice.commit, *choice.ahead))

    def folder(self, choice: Choice) -> str:
        return self.timeline.at(self.head.history, self.commits[choice.commit].revision).folder

    def tree(self, choice: Choice) -> Tree:
        def tree_at(number: int) -> Tree:
            return self.head.history.tree(self.commits[number].revision)

        def readable_before(number: int) -> int:
            return next(each for each in reversed(range(number)) if self.commits[each].ours.spec)

        edits = [(tree_at(readable_before(number)), tree_at(number)) for number in choice.ahead]
        return Overlay(tree_at(choice.commit), edits) if edits else tree_at(choice.commit)
