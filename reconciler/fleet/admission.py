"""The gate for one pass: the commits from Git, the upstreams from their records, and the files to take."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from reconciler.candidate import candidate_in
from reconciler.findings import Finding, errors_in
from reconciler.fleet.desired import Desired
from reconciler.fleet.timeline import Timeline, load_version
from reconciler.rollout.gate import Choice, Gate
from reconciler.rollout.overlay import Overlay
from reconciler.rollout.proof import Proof, Reason, Upstream
from reconciler.rollout.runs import past_of
from reconciler.rollout.steps import Step
from reconciler.spec.tree import Tree
from reconciler.state import status
from reconciler.state.rollout import Position, Run
from reconciler.sync.context import Behind, Context

_MOST_LISTED = 50


@dataclass
class Answers:
    """Of `Admission`, kept for the next pass. By a commit and those ahead of it."""

    specs: dict[tuple[str, ...], str] = field(default_factory=dict)
    errors: dict[tuple[str, ...], list[Finding]] = field(default_factory=dict)


@dataclass
class Admission:
    context: Context
    head: Desired
    timeline: Timeline
    answers: Answers
    upstreams: Sequence[tuple[Upstream, Timeline]]

    def admit(self) -> Desired | None:
        """Tells the context what the pass is to take. None if that is nothing but the stored release."""
        context, rollout, steps = self.context, self.context.record.rollout, self._steps
        proofs = [Proof(steps, upstream, rollout.soak) for upstream, _ in self.upstreams]
        let_by = rollout.let_by.revision if rollout.let_by else ""
        gate = Gate(steps, proofs, self, ahead=self._start.ahead, past=past_of(rollout), let_by=let_by)
        choice, head = gate.choose(), Choice(len(steps) - 1, (), steps[-1].ours.spec)
        taken = {*range(choice.place + 1), *choice.ahead} if choice else {0}
        waiting = [step.revision for place, step in enumerate(steps) if place not in taken]
        if rollout.let_by and let_by not in waiting:
            context.approved_by = rollout.let_by.by
        position = self._position(choice) if choice else None
        if choice != head:
            reason = gate.reason()
            context.course.behind = Behind(
                revision=context.revision,
                commit=context.commit,
                gate=_as_shown(reason, waiting, position.ahead if position else []) if reason else None,
                errors=self._errors(head),
            )
        if choice is None or position is None:
            return None
        base = steps[choice.place].ours.spec
        context.course.run = Run(position=position, spec=choice.spec, base=base) if choice.spec else None
        if choice == head:
            return self.head
        context.revision = (position.revision, *position.ahead)[-1]
        context.commit = self.head.history.commit(context.revision)
        return replace(
            self.head, revision=context.revision, tree=self._tree(choice), folders=[self._folder(choice)]
        )

    def are_whole(self, choice: Choice) -> bool:
        if (key := self._key(choice)) not in self.answers.specs:
            self.answers.specs[key] = load_version(self._tree(choice), self._folder(choice))[0].spec
        return self.answers.specs[key] == choice.spec

    def are_valid(self, choice: Choice) -> bool:
        revision = self._steps[choice.place].revision
        return (choice.place == 0 or self.head.history.is_trusted(revision)) and not self._errors(choice)

    @cached_property
    def _start(self) -> Position:
        context, head = self.context, self.head
        rollout = context.record.rollout
        start = rollout.position or Position(revision=context.live_revision or "")
        if not self.upstreams:
            rollout.position = None
            return Position(revision=head.revision)
        if not start.revision or head.history.since(start.revision) is None:
            start = rollout.position = Position(revision=head.revision, is_reached=False)
            rollout.let_by = None
        return start

    @cached_property
    def _steps(self) -> list[Step]:
        history, start = self.head.history, self._start
        revisions = [*[""] * (not start.is_reached), start.revision, *(history.since(start.revision) or ())]
        theirs = {each.name: timeline.sides(history, revisions) for each, timeline in self.upstreams}
        ours = self.timeline.sides(history, revisions, history.is_trusted)
        return [
            Step(revision, ours[place], {name: sides[place] for name, sides in theirs.items()})
            for place, revision in enumerate(revisions)
        ]

    def _position(self, choice: Choice) -> Position:
        revision, *ahead = self._key(choice)
        return Position(revision=revision, ahead=ahead)

    def _key(self, choice: Choice) -> tuple[str, ...]:
        return tuple(self._steps[place].revision for place in (choice.place, *choice.ahead))

    def _folder(self, choice: Choice) -> str:
        return self.timeline.at(self.head.history, self._steps[choice.place].revision).folder

    def _tree(self, choice: Choice) -> Tree:
        def tree_at(place: int) -> Tree:
            return self.head.history.tree(self._steps[place].revision)

        def readable_before(place: int) -> int:
            return next(each for each in reversed(range(place)) if self._steps[each].ours.spec)

        changes = [(tree_at(readable_before(place)), tree_at(place)) for place in choice.ahead]
        return Overlay(tree_at(choice.place), changes) if changes else tree_at(choice.place)

    def _errors(self, choice: Choice) -> list[Finding]:
        if (key := self._key(choice)) not in self.answers.errors:
            candidate = candidate_in(self._tree(choice), self._folder(choice))
            self.answers.errors[key] = errors_in(candidate.findings)
        return self.answers.errors[key]


def _as_shown(reason: Reason, waiting: list[str], ahead: list[str]) -> status.Gate:
    return status.Gate(
        reason=reason.text,
        upstream=reason.upstream,
        until="" if reason.seconds_left is None else status.timestamp(time.time() + reason.seconds_left),
        is_blocked=reason.is_blocked,
        waiting=tuple(waiting[::-1][:_MOST_LISTED]),
        ahead=tuple(ahead[::-1][:_MOST_LISTED]),
    )
