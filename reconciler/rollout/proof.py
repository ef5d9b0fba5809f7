"""What one upstream has proved of the changes that a cluster is to get.

It goes by entries, and not by commits, so that no later commit can carry one past: not one that mends only
the upstream, nor one that copies the change.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from reconciler.findings import first_few
from reconciler.rollout.steps import Change, Places, Step, has, places_of_values
from reconciler.spec.policy import duration
from reconciler.state.rollout import Run

# If one key is changed so often that no value stays for a whole soak, one is let by after this many soaks.
_PATIENCE = 2


@dataclass(frozen=True, kw_only=True)
class Upstream:
    """As its last pass left it. Each text finishes "staging, which ..."."""

    name: str
    runs: Sequence[Run] = ()
    failed: Collection[str] = ()
    smoke_note: str = ""
    # Why nothing that it has proved counts for now.
    obstacle: str = ""
    # Why it does not run the head, and whether that will stay so.
    delay: str = "has yet to take it"
    is_stopped: bool = False


@dataclass(frozen=True)
class Reason:
    upstream: str
    # It finishes "Waiting for ...".
    text: str
    seconds_left: float | None = None
    is_blocked: bool = False


@dataclass(frozen=True)
class _Shared:
    """Entries that the upstream gets too, and that have one fate."""

    # Where the cluster has them, where the upstream tries them, and where the upstream changes their keys.
    ours: Places
    tried: Places
    touched: Places
    # The head has the value from before them again.
    is_taken_back: bool
    keys: list[str] = field(default_factory=list, compare=False)


class Proof:
    def __init__(self, steps: Sequence[Step], upstream: Upstream, soak: int) -> None:
        self._steps, self._upstream, self._soak, self._head = steps, upstream, soak, len(steps) - 1
        self._shared = self._find_shared()
        self._runs = self._place_runs()

    def gates(self, place: int) -> bool:
        """Whether that step brings a change which this upstream must prove."""
        return any(has(each.ours & ~(each.ours << 1), place) for each in self._shared)

    def turns(self) -> set[int]:
        """The steps at which such a change comes or goes."""
        edges = 0
        for each in self._shared:
            edges |= each.ours ^ (each.ours << 1)
        return {place for place in range(self._head + 1) if has(edges, place)}

    def allows(self, place: int) -> bool:
        needed = [each for each in self._shared if has(each.ours, place)]
        if not needed:
            return True
        if self._upstream.obstacle or any(each.is_taken_back for each in needed):
            return False
        return any(
            any(run.has_passed for run in trial)
            and (trial[-1].end - trial[0].start >= self._soak or self._is_overdue(needed, trial))
            for trial in self._trials(needed)
        )

    def reason(self) -> Reason:
        """Why it does not allow the head."""
        upstream, name = self._upstream, self._upstream.name
        needed = [each for each in self._shared if has(each.ours, self._head)]
        trial = next((each for each in self._trials(needed) if each[-1] is upstream.runs[-1]), None)
        if upstream.obstacle:
            return Reason(name, f"{name}, which {upstream.obstacle}")
        if untried := [each for each in needed if not has(each.tried, self._head)]:
            keys = first_few(sorted(key for each in untried for key in each.keys), 3)
            why = "has failed there" if not any(each.tried for each in untried) else "it no longer has"
            return Reason(name, f"{name} to prove the change of {keys}, which {why}", is_blocked=True)
        if trial is None:
            return Reason(name, f"{name}, which {upstream.delay}", is_blocked=upstream.is_stopped)
        if any(run.has_passed for run in trial):
            left = self._soak - (trial[-1].end - trial[0].start)
            return Reason(name, f"{name} to stay Live and healthy with it for {duration(self._soak)}", left)
        if not trial[-1].is_proved:
            return Reason(name, f"a job to start on {name} with it")
        note = f", which {upstream.smoke_note}" * bool(upstream.smoke_note)
        return Reason(name, f"the smoke job of {name}{note}", is_blocked=trial[-1].smoke == "failed")

    def _find_shared(self) -> list[_Shared]:
        sides = [step.theirs[self._upstream.name] for step in self._steps]
        ours, theirs = places_of_values([step.ours for step in self._steps]), places_of_values(sides)
        touched: dict[str, Places] = defaultdict(int)
        for place, side in enumerate(sides):
            for key in side.change:
                touched[key] |= 1 << place
        given = {(key, new) for side in sides for key, (_, new) in side.change.items()}
        failed, found = {*self._upstream.failed}, dict[_Shared, _Shared]()
        # What the upstream got with the same commit, or with those since the cluster could last be read.
        company: Change | None = None
        for step, side in zip(self._steps, sides, strict=True):
            company = {**(company or {}), **side.change} if side.is_touched else company
            for key, (_, new) in step.ours.change.items():
                (before, kept), places = next(iter(ours[key].items())), ours[key][new]
                if new == before:
                    continue
                if (key, new) in given:
                    tried = theirs[key][new]
                elif new in failed:
                    tried = 0
                elif company is not None:
                    tried = theirs[key][company[key][1]] if key in company else places
                else:
                    continue
                shared = _Shared(places, tried, touched[key], has(kept, self._head))
                found.setdefault(shared, shared).keys.append(key)
            company = None if step.ours.spec else company
        return [*found]

    def _place_runs(self) -> list[tuple[Run, int | None, Places]]:
        """Each with its step, found by its files, and the steps that had gone ahead of that."""
        name, placed, latest = self._upstream.name, [], self._head
        by_spec: dict[str, list[int]] = defaultdict(list)
        for number, step in enumerate(self._steps):
            by_spec[step.theirs[name].spec].append(number)
        numbers = {step.revision: number for number, step in enumerate(self._steps)}
        for run in reversed(self._upstream.runs):
            place = max((each for each in by_spec[run.base] if each <= latest), default=None)
            ahead = sum(1 << numbers[each] for each in run.position.ahead if each in numbers)
            placed.append((run, place, ahead))
            latest = latest if place is None else place
        return placed[::-1]

    def _trials(self, needed: list[_Shared]) -> list[list[Run]]:
        """Unbroken series of runs with all of those. Each starts with one that had no further change."""
        others = [each for each in self._shared if each not in needed]
        trials = []
        for is_tried, series in groupby(self._runs, key=lambda run: _tries(needed, *run[1:])):
            runs = [*series] if is_tried else []
            for number, (_, place, _) in enumerate(runs):
                if not any(has(each.ours & each.tried, place or 0) for each in others):
                    trials.append([run for run, *_ in runs[number:]])
                    break
        return trials

    def _is_overdue(self, needed: list[_Shared], trial: list[Run]) -> bool:
        """Whether its changes have only been replaced by newer ones, which are still coming."""
        last, *where = self._runs[-1]
        first = next(run for run, *at in self._runs if any(_tries([each], *at) for each in self._shared))
        return (
            all(_tries([each], *where) or not has(each.ours, self._head) for each in needed)
            and last.end - last.start < self._soak <= last.end - trial[0].start
            and last.end - first.start >= _PATIENCE * self._soak
        )


def _tries(shared: list[_Shared], place: int | None, ahead: Places | None) -> bool:
    return place is not None and all(
        has(each.tried, place) and not each.touched & (ahead or 0) for each in shared
    )
