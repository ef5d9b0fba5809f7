"""What changed between two reports."""

from collections.abc import Iterator
from dataclasses import dataclass

from conformance.reporting.model import Outcome, Report, Run


@dataclass(frozen=True)
class Change:
    run: str
    id: str
    # None where the report does not have the check.
    before: Outcome | None
    after: Outcome | None
    reason: str
    # False where the old report has no such run, or another release lacks the feature.
    is_comparable: bool

    @property
    def is_regression(self) -> bool:
        """It no longer passes, for whatever reason, or it has begun to fail."""
        was_bad, is_bad = (bool(each and each.is_bad) for each in (self.before, self.after))
        return self.is_comparable and (self.before is Outcome.PASSED or (is_bad and not was_bad))

    def __str__(self) -> str:
        word = "REGRESSED" if self.is_regression else "fixed" if self.after is Outcome.PASSED else "changed"
        if self.before is None and not self.is_regression:
            word = "new"
        step = f"{self.before or 'absent'} -> {self.after or 'absent'}"
        return f"{word:<9}  {self.id} ({self.run}): {step}{self.reason and f'. {self.reason}'}"


def changes(old: Report, new: Report) -> list[Change]:
    """Regressions first."""
    found = [change for before, after in _pairs(old, new) for change in _between(before, after)]
    return sorted(found, key=lambda each: not each.is_regression)


def _pairs(old: Report, new: Report) -> Iterator[tuple[Run | None, Run | None]]:
    """Two single runs are compared whatever they ran on. Otherwise like goes with like."""
    if len(old.runs) == len(new.runs) == 1:
        yield old.runs[0], new.runs[0]
        return
    unmatched = list(old.runs)
    for run in new.runs:
        match = next((each for each in unmatched if _column(each) == _column(run)), None)
        if match:
            unmatched.remove(match)
        yield match, run
    yield from ((each, None) for each in unmatched)


def _column(run: Run) -> object:
    return _release(run), run.environment.profile, run.environment.without, run.environment.operator


def _release(run: Run) -> list[str]:
    return run.environment.slurm.split(".")[:2]


def _between(old: Run | None, new: Run | None) -> Iterator[Change]:
    before, after = ({each.id: each for each in run.results} if run else {} for run in (old, new))
    title = next(run.title for run in (new, old) if run)
    is_other_release = bool(old and new and _release(old) != _release(new))
    for id in before | after:
        was, now = before.get(id), after.get(id)
        outcome, reason = (now.outcome, now.reason) if now else (None, "")
        is_comparable = old is not None and not (is_other_release and outcome is Outcome.UNSUPPORTED)
        change = Change(title, id, was.outcome if was else None, outcome, reason, is_comparable)
        if change.before != change.after:
            yield change
