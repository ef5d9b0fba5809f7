"""How far a cluster may go: to the newest commit that its upstreams have proved, and past it for its own."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

from reconciler.rollout.commits import CommitChange, commits_by_value, has, shifted
from reconciler.rollout.proof import Proof, Reason


@dataclass(frozen=True)
class Choice:
    """Commits are by their numbers."""

    commit: int
    # The later ones that go ahead, and the digest of the entries that all this comes to.
    ahead: tuple[int, ...]
    spec: str


class Files(Protocol):
    def are_whole(self, choice: Choice) -> bool:
        """Whether those commits' edits give just those entries, with nothing of one that waits."""
        ...

    def are_valid(self, choice: Choice) -> bool:
        """Whether `check` finds no error in them."""
        ...


class Gate:
    def __init__(
        self,
        commits: Sequence[CommitChange],
        proofs: Sequence[Proof],
        files: Files,
        *,
        ahead: Collection[str] = (),
        past: Collection[str] = (),
        let_by: str = "",
        deferred: Collection[str] = (),
    ) -> None:
        """`ahead` are the commits that are so already, and the `deferred` wait for a window.

        Going back to a spec of the `past` never waits.
        """
        self._commits, self._proofs, self._files = commits, proofs, files
        self._ahead, self._past = {*ahead}, past
        self._let_by = next((number for number, each in enumerate(commits) if each.revision == let_by), 0)
        self._values = commits_by_value([each.ours for each in commits])
        self._head = self._at(len(commits) - 1)
        self._gated = {number for number in range(len(commits)) if any(each.gates(number) for each in proofs)}
        numbers = [number for number, each in enumerate(commits) if each.revision in deferred]
        self._deferred = numbers if any(map(self._is_still_wanted, numbers)) else []
        # By key: the last commit that waits and changes it.
        self._redone = {key: number for number in sorted(self._gated) for key in commits[number].ours.change}

    def choose(self) -> Choice | None:
        """None if not even the position can be had, so that the stored release must do."""
        return self._choose(self._deferred)

    def first_deferred(self) -> int | None:
        """Of the commits that wait for nothing but a window."""
        choice = self._choose([]) if self._deferred else None
        taken = (
            each for each in self._deferred if choice and (each <= choice.commit or each in choice.ahead)
        )
        return next(taken, None) if choice != self.choose() else None

    def to_defer(self, choice: Choice) -> list[str]:
        """Should that choice need a window: its oldest new commits, up to one that is not undone since."""
        found = []
        for number in (*range(1, choice.commit + 1), *choice.ahead):
            commit = self._commits[number]
            if commit.ours.change and commit.revision not in self._ahead:
                found.append(commit.revision)
                if self._is_still_wanted(number):
                    return found
        return []

    def _choose(self, deferred: list[int]) -> Choice | None:
        # The pass then refuses a head that has an error, as for any cluster.
        if not (self._gated or deferred):
            return self._head
        for number in reversed(range(len(self._commits))):
            if self._goes_back(number) or (
                number < min(deferred, default=number + 1) and self._is_open(number)
            ):
                for choice in reversed(self._going_ahead(number, deferred)):
                    if (not choice.ahead or self._files.are_whole(choice)) and self._files.are_valid(choice):
                        return choice
        return None

    def reason(self) -> Reason | None:
        """What the head waits for. A failure comes first, and then the longest wait."""
        reasons = [proof.reason() for proof in self._proofs if not proof.allows(self._head.commit)]
        return max(reasons, key=_weight, default=None)

    def is_past_the_approval(self, choice: Choice) -> bool:
        """Whether a later change has passed on its own merits."""
        return any(self._let_by < number <= choice.commit for number in self._gated)

    def _goes_back(self, number: int) -> bool:
        ours = self._commits[number].ours
        return bool(ours.change) and ours.spec in self._past

    def _is_still_wanted(self, number: int) -> bool:
        change = self._commits[number].ours.change
        return any(self._value(key, self._head.commit) == new for key, (_, new) in change.items())

    def _is_open(self, number: int) -> bool:
        if number in (0, self._let_by):
            return True
        is_turn = number == self._head.commit or any(proof.turns(number) for proof in self._proofs)
        return is_turn and all(proof.allows(number) for proof in self._proofs)

    def _at(self, number: int) -> Choice:
        return Choice(number, (), self._commits[number].ours.spec)

    def _going_ahead(self, start: int, deferred: list[int]) -> list[Choice]:
        """From that commit, with more and more of the later ones. None lacks one that is ahead already."""
        choice, values, is_unbroken = self._at(start), dict[str, str | None](), True
        choices = [choice] if choice.spec else []
        for number in range(start + 1, len(self._commits) if choices else 0):
            commit = self._commits[number]
            changes = {
                key: (values[key] if key in values else self._value(key, start), new)
                for key, (_, new) in commit.ours.change.items()
            }
            spec = shifted(choice.spec, changes.values())
            if not commit.ours.spec or (spec == choice.spec and not is_unbroken):
                continue
            more = self._at(number) if is_unbroken else Choice(choice.commit, (*choice.ahead, number), spec)
            if commit.revision in self._ahead:
                choices = [more]
            elif (
                number not in deferred
                and self._may_go(number, spec)
                and (is_unbroken or self._files.are_whole(more))
            ):
                choices.append(more)
            else:
                is_unbroken = False
                continue
            choice = more
            values |= {key: new for key, (_, new) in changes.items()}
        return choices

    def _may_go(self, number: int, spec: str) -> bool:
        """Not a commit that was never meant to stand alone: one before a broken head, or since redone."""
        if number in self._gated:
            return spec in self._past
        is_redone = any(self._redone.get(key, 0) > number for key in self._commits[number].ours.change)
        return not is_redone and self._files.are_valid(self._head)

    def _value(self, key: str, number: int) -> str | None:
        return next(value for value, commits in self._values[key].items() if has(commits, number))


def _weight(reason: Reason) -> tuple[bool, bool, float]:
    return reason.is_blocked, reason.seconds_left is None, reason.seconds_left or 0
