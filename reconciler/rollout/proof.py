"""Whether what one upstream has run proves a commit, and if not, what it waits for."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from reconciler.findings import first_few
from reconciler.rollout.commits import Bits, CommitChange, members, transposed
from reconciler.rollout.shared import shared_changes
from reconciler.slurm.keys import canonical
from reconciler.spec.entries import Entries
from reconciler.spec.policy import duration
from reconciler.state.rollout import Run

# If one key is changed so often that no value stays for a whole soak, one is let by after this many soaks.
PATIENCE = 2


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
class _Placed:
    run: Run
    # The shared changes that it has tried, and those of them that its commit gives the cluster too.
    tried: Bits
    exactly: Bits


@dataclass(frozen=True)
class _Trial:
    """An unbroken series of runs with some changes. Those with no further change speak for the mix."""

    runs: list[Run]
    exact: list[Run]

    @property
    def seconds(self) -> float:
        return self.runs[-1].end - self.exact[0].start

    @property
    def has_passed(self) -> bool:
        return any(run.has_passed for run in self.exact)


class Proof:
    """Sets of shared changes are `Bits` here, by their places in `shared_changes`."""

    def __init__(
        self, commits: Sequence[CommitChange], upstream: Upstream, at_first: Entries, soak: int
    ) -> None:
        self._upstream, self._soak = upstream, soak
        self._shared = shared_changes(commits, upstream.name, at_first, {*upstream.failed})
        # By commit.
        self._needed = transposed([each.ours for each in self._shared], len(commits))
        self._tried = transposed([each.tried for each in self._shared], len(commits))
        self._taken_back = sum(each.is_taken_back << number for number, each in enumerate(self._shared))
        self._runs = self._placed(commits) if self._shared else []
        # It has overridden those before it ever ran them, so they are for the other upstream to prove.
        waived = (
            sum(each.is_tried_elsewhere << number for number, each in enumerate(self._shared))
            & ~self._tried[-1]
        )
        for each in self._runs:
            waived &= ~each.tried
        self._needed = [each & ~waived for each in self._needed]

    def gates(self, number: int) -> bool:
        """Whether that commit brings a change which this upstream must prove."""
        return number > 0 and bool(self._needed[number] & ~self._needed[number - 1])

    def turns(self, number: int) -> bool:
        """Whether such a change comes or goes with it."""
        return number > 0 and self._needed[number] != self._needed[number - 1]

    def allows(self, number: int) -> bool:
        if not (needed := self._needed[number]):
            return True
        if self._upstream.obstacle or needed & self._taken_back:
            return False
        return any(
            trial.has_passed and (trial.seconds >= self._soak or self._is_overdue(needed, trial))
            for trial in self._trials(needed)
        )

    def reason(self) -> Reason:
        """Why it does not allow the head."""
        upstream, name, needed = self._upstream, self._upstream.name, self._needed[-1]
        trial = next((each for each in self._trials(needed) if each.runs[-1] is upstream.runs[-1]), None)
        if upstream.obstacle:
            return Reason(name, f"{name}, which {upstream.obstacle}")
        untried = [self._shared[each] for each in members(needed & ~self._tried[-1])]
        if untried and upstream.delay == Upstream.delay:
            keys = first_few(sorted(canonical(key) or key for each in untried for key in each.keys), 3)
            is_overridden = any(each.tried for each in untried)
            why = (
                "its own files now override or remove"
                if is_overridden
                else "has failed there in this or an earlier form"
            )
            return Reason(name, f"{name} to prove the change of {keys}, which {why}", is_blocked=True)
        if trial is None:
            return Reason(name, f"{name}, which {upstream.delay}", is_blocked=upstream.is_stopped)
        if trial.has_passed:
            text = f"{name} to stay Live and healthy with it for {duration(self._soak)}"
            return Reason(name, text, self._soak - trial.seconds)
        if not trial.runs[-1].is_proved:
            return Reason(
                name, f"a job to start on {name} with it: a user's, or a probe once a worker is idle"
            )
        note = f", which {upstream.smoke_note}" * bool(upstream.smoke_note)
        return Reason(name, f"the smoke job of {name}{note}", is_blocked=trial.runs[-1].smoke == "failed")

    def _placed(self, commits: Sequence[CommitChange]) -> list[_Placed]:
        """A run's commit is found by its entries: the latest that has them, up to the next run's."""
        by_spec: dict[str, list[int]] = defaultdict(list)
        for number, commit in enumerate(commits):
            by_spec[commit.theirs[self._upstream.name].spec].append(number)
        numbers = {commit.revision: number for number, commit in enumerate(commits)}
        placed, latest = [], len(commits) - 1
        for run in reversed(self._upstream.runs):
            if (found := max((each for each in by_spec[run.base] if each <= latest), default=None)) is None:
                placed.append(_Placed(run, 0, 0))
                continue
            latest, tried = found, self._tried[found]
            # A commit that has gone ahead there may have replaced some.
            if ahead := sum(1 << numbers[each] for each in run.position.ahead if each in numbers):
                tried &= ~sum(bool(each.touched & ahead) << bit for bit, each in enumerate(self._shared))
            placed.append(_Placed(run, tried, tried & self._needed[found]))
        return placed[::-1]

    def _trials(self, needed: Bits) -> list[_Trial]:
        def has_all(placed: _Placed) -> bool:
            return placed.tried & needed == needed

        trials, start = [], 0
        while start < len(self._runs):
            series = [*takewhile(has_all, self._runs[start:])] if has_all(self._runs[start]) else []
            if exact := [each.run for each in series if not each.exactly & ~needed]:
                trials.append(_Trial([each.run for each in series], exact))
            start += len(series) or 1
        return trials

    def _is_overdue(self, needed: Bits, trial: _Trial) -> bool:
        """Whether its changes have only been replaced by newer ones, which are still coming."""
        last, first = self._runs[-1], next(each.run for each in self._runs if each.tried)
        now = last.run.end
        return (
            not needed & ~last.tried & self._needed[-1]
            and now - last.run.start < self._soak <= now - trial.exact[0].start
            and now - first.start >= PATIENCE * self._soak
        )
