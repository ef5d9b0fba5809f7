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
from reconciler.state import status
from reconciler.state.rollout import Position, Run
from reconciler.sync.context import Behind, Context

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
    rollout, history = context.record.rollout, head.history
    start = _start(context, head) if upstreams else Position(revision=head.revision)
    if not (upstreams and start.is_reached) and start != rollout.position:
        rollout.position, rollout.let_by = start if upstreams else None, None
    commits = _commits_since(start, head, timeline, upstreams)
    first = commits[0].revision if len(commits) > 1 else ""
    proofs = [
        Proof(commits, upstream, theirs.entries(history, first) if first else {}, rollout.soak)
        for upstream, theirs in upstreams
    ]
    files, let_by = _Files(head, timeline, answers, commits), rollout.let_by
    gate = Gate(
        commits,
        proofs,
        files,
        ahead=start.ahead,
        past=past_of(rollout),
        let_by=let_by.revision if let_by else "",
    )
    choice, whole = gate.choose(), Choice(len(commits) - 1, (), commits[-1].ours.spec)
    if let_by and choice and not gate.is_past_the_approval(choice):
        context.approved_by = let_by.by
    if choice != whole:
        reason = gate.reason()
        shown = _as_shown(reason, commits, choice) if reason else None
        context.course.behind = Behind(
            revision=context.revision, commit=context.commit, gate=shown, errors=files.errors(whole)
        )
    if choice is None:
        return None
    revision, *ahead = files.revisions(choice)
    if choice.spec:
        position = Position(revision=revision, ahead=ahead)
        context.course.run = Run(position=position, spec=choice.spec, base=commits[choice.commit].ours.spec)
    if choice == whole:
        return head
    context.revision = (revision, *ahead)[-1]
    context.commit = history.commit(context.revision)
    return replace(head, revision=context.revision, tree=files.tree(choice), folders=[files.folder(choice)])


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


def _as_shown(reason: Reason, commits: list[CommitChange], choice: Choice | None) -> status.Gate:
    start, ahead = (choice.commit, {*choice.ahead}) if choice else (0, set())
    later = range(len(commits) - 1, start, -1)
    return status.Gate(
        reason=reason.text,
        upstream=reason.upstream,
        until="" if reason.seconds_left is None else status.timestamp(time.time() + reason.seconds_left),
        is_blocked=reason.is_blocked,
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
