"""How far a cluster may go: to the newest commit that its upstreams have proved, and past it for its own."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from reconciler.rollout.proof import Proof, Reason
from reconciler.rollout.steps import Step, has, places_of_values, shifted


@dataclass(frozen=True)
class Choice:
    """Steps are by their numbers."""

    place: int
    # The later steps that go ahead, and the digest of the entries that all this comes to.
    ahead: tuple[int, ...]
    spec: str


class Files(Protocol):
    def are_whole(self, choice: Choice) -> bool:
        """Whether those steps' files give just those entries. They don't if one that waits shares a file."""
        ...

    def are_valid(self, choice: Choice) -> bool:
        """Whether `check` finds no error in them."""
        ...


class Gate:
    def __init__(
        self,
        steps: Sequence[Step],
        proofs: Sequence[Proof],
        files: Files,
        *,
        ahead: Collection[str] = (),
        past: Collection[str] = (),
        let_by: str = "",
    ) -> None:
        """`ahead` are the commits that are so already. Going back to a spec of the `past` never waits."""
        self._steps, self._proofs, self._files = steps, proofs, files
        self._ahead, self._past, self._let_by = ahead, past, let_by
        self._values = places_of_values([step.ours for step in steps])
        self._head = self._at(len(steps) - 1)
        self._gated = {place for proof in proofs for place in proof.turns() if proof.gates(place)}

    def choose(self) -> Choice | None:
        """None if not even the position can be had, so that the stored release must do."""
        # The pass then refuses a head that has an error, as for any cluster.
        if not self._gated:
            return self._head
        turns = {place for proof in self._proofs for place in proof.turns()}
        for place in reversed(range(len(self._steps))):
            is_turn = place in turns or place == self._head.place
            if self._is_exempt(place) or (is_turn and all(proof.allows(place) for proof in self._proofs)):
                for choice in reversed([*self._going_ahead(place)]):
                    if self._files.are_valid(choice):
                        return choice
        return None

    def reason(self) -> Reason | None:
        """What the head waits for. A failure comes first, and then the longest wait."""
        reasons = [proof.reason() for proof in self._proofs if not proof.allows(self._head.place)]
        return max(reasons, key=_weight, default=None)

    def _is_exempt(self, place: int) -> bool:
        step = self._steps[place]
        goes_back = bool(step.ours.change) and step.ours.spec in self._past
        return place == 0 or goes_back or step.revision == self._let_by

    def _at(self, place: int) -> Choice:
        return Choice(place, (), self._steps[place].ours.spec)

    def _going_ahead(self, start: int) -> Iterator[Choice]:
        """From that step, with more and more of the later ones. None lacks one that is ahead already."""
        choice, values, is_unbroken = self._at(start), dict[str, str | None](), True
        choices = [choice] if choice.spec else []
        for place in range(start + 1, len(self._steps) if choices else 0):
            step = self._steps[place]
            changes = {
                key: (values[key] if key in values else self._value(key, start), new)
                for key, (_, new) in step.ours.change.items()
            }
            spec = shifted(choice.spec, changes.values())
            if not step.ours.spec or (spec == choice.spec and not is_unbroken):
                continue
            more = (
                self._at(place) if is_unbroken else replace(choice, ahead=(*choice.ahead, place), spec=spec)
            )
            is_kept = step.revision in self._ahead
            if (is_kept or self._may_go(place, spec)) and (is_unbroken or self._files.are_whole(more)):
                choice = more
                choices = [choice] if is_kept else [*choices, choice]
                values |= {key: new for key, (_, new) in changes.items()}
            elif is_kept:
                return
            else:
                is_unbroken = False
        yield from choices

    def _may_go(self, place: int, spec: str) -> bool:
        """Not a commit that was never meant to stand alone: one before a broken head, or since redone."""
        keys = self._steps[place].ours.change.keys()
        if place in self._gated:
            return spec in self._past
        later = (self._steps[each].ours.change for each in self._gated if each > place)
        return all(map(keys.isdisjoint, later)) and self._files.are_valid(self._head)

    def _value(self, key: str, place: int) -> str | None:
        return next(value for value, places in self._values[key].items() if has(places, place))


def _weight(reason: Reason) -> tuple[bool, bool, float]:
    return reason.is_blocked, reason.seconds_left is None, reason.seconds_left or 0
