"""How work on a live cluster stops short, beside `Refusal` and `Trouble`, and what it may report."""

from collections.abc import Sequence

from reconciler.findings import Finding, Origin, Trouble, error, warning
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Ref


class Waiting(Exception):
    """The pass can't go on yet, and will be run again. It fails if it gets no further for too long."""

    def __init__(
        self,
        what: str,
        *,
        for_jobs: bool = False,
        left: int = 0,
        at_least: float = 0.0,
        is_outage: bool = False,
        for_window: bool = False,
    ) -> None:
        """`what` finishes "Waiting for ...".

        A wait `for_jobs` has no deadline. One that counts the things `left` has got further when they are
        fewer than before. `at_least` is for what may rightly take more seconds than most. One that
        `is_outage` is for something that the change has not touched, and ends in `Outage`, not `Failure`.
        One `for_window` has no deadline either, and its `what` says what needs the window.
        """
        super().__init__(what)
        self.for_jobs, self.left, self.at_least, self.is_outage = for_jobs, left, at_least, is_outage
        self.for_window = for_window

    @property
    def has_deadline(self) -> bool:
        return not (self.for_jobs or self.for_window)


def wait_for(waits: Sequence[Waiting]) -> None:
    """Raises them as one. Beside a wait for jobs none has a deadline: a pod may need the jobs' machine."""
    # What is under way is finished first.
    waits = [each for each in waits if not each.for_window] or waits
    if waits:
        what = "; ".join(map(str, waits[:3])) + (f"; and {len(waits) - 3} more" if len(waits) > 3 else "")
        for_jobs, at_least = any(each.for_jobs for each in waits), max(each.at_least for each in waits)
        left = sum(each.left or 1 for each in waits)
        raise Waiting(what, for_jobs=for_jobs, left=left, at_least=at_least, for_window=waits[0].for_window)


class Failure(Exception):
    """What was written does not work, so the last good revision must come back."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self.findings = list(findings)


class Outage(Trouble):
    """The cluster is unwell through no fault of the commit, which is therefore never rolled back."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self._findings = list(findings)

    def findings(self, at: Origin) -> list[Finding]:
        return self._findings


def drift(at: Origin, what: str) -> Finding:
    fix = "Commit the change if it is meant; the next reconfigure or apply undoes it."
    return warning("drift", at, f"Changed outside Git: {what}", fix)


def refused_object(ref: Ref, at: Origin, answer: ApiError) -> Finding:
    # The server's words may quote the object.
    why = f"Kubernetes says: HTTP {answer.status}" if ref.kind == "Secret" else str(answer)
    fix = "Correct the value that it names. slurmcd never deletes an object to change a fixed field."
    return error("object-refused", at, f"{ref} was refused. {why}", fix)
