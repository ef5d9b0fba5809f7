"""What this replica knows, for the logs, the status page, the metrics and the notices."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from reconciler.state.status import State, Status


@dataclass(frozen=True)
class Overview:
    source: str
    revision: str
    leading: bool
    clusters: list[Status]
    # The clusters that were live before the last commit, which is then to blame for their failure.
    were_live: frozenset[str]
    problems: list[str]


class StatusCache:
    def __init__(self, source: str) -> None:
        self.source = source
        self._lock = threading.Lock()
        self._leading = False
        self._revision = ""
        self._commits = 0
        self._were_live: frozenset[str] = frozenset()
        self._statuses: dict[str, Status] = {}
        # The clusters with no answer yet, and the number of the commit that each owes one for.
        self._owed: dict[str, int] = {}
        self._problems: dict[str, str] = {}
        self._totals: Counter[tuple[str, str]] = Counter()
        self._seconds: dict[str, float] = {}
        self.on_change: list[Callable[[], None]] = []

    def reset(self, *, leading: bool) -> None:
        with self._lock:
            self._leading, self._revision, self._statuses, self._owed = leading, "", {}, {}

    def advance(self, revision: str, touched: Iterable[str]) -> None:
        with self._lock:
            self._revision = revision
            self._were_live = frozenset(s.name for s in self._statuses.values() if s.state is State.LIVE)
            self._commits += 1
            self._owed |= dict.fromkeys(touched, self._commits)
        self._announce()

    def ticket(self) -> int:
        """Taken as a pass starts, to tell later whether a newer commit concerns its cluster."""
        return self._commits

    def superseded(self, name: str, ticket: int) -> bool:
        return self._owed.get(name, 0) > ticket

    def record(self, name: str, ticket: int, status: Status | None) -> bool:
        """Whether it is news: the answer to a commit, or other than what was known."""
        with self._lock:
            answers = name in self._owed and not self.superseded(name, ticket)
            if answers:
                del self._owed[name]
            before = self._statuses.pop(name, None)
            if status:
                self._statuses[name] = status
        news = answers or _gist(before) != _gist(status)
        if news:
            self._announce()
        return news

    def set_problem(self, topic: str, problem: str | None) -> None:
        with self._lock:
            if problem:
                self._problems[topic] = problem
            else:
                self._problems.pop(topic, None)

    def problem(self, topic: str) -> str | None:
        return self._problems.get(topic)

    def count(self, what: str, result: str, seconds: float = 0) -> None:
        with self._lock:
            self._totals[what, result] += 1
            self._seconds[what] = self._seconds.get(what, 0) + seconds

    def totals(self, what: str) -> tuple[dict[str, int], float]:
        """How often it happened with each result, and the seconds that it took in all."""
        with self._lock:
            counts = {result: n for (counted, result), n in self._totals.items() if counted == what}
            return counts, self._seconds.get(what, 0)

    def overview(self) -> Overview:
        with self._lock:
            clusters = [self._at_the_head(name) for name in sorted({*self._statuses, *self._owed})]
            problems = list(self._problems.values())
            return Overview(self.source, self._revision, self._leading, clusters, self._were_live, problems)

    def _at_the_head(self, name: str) -> Status:
        head = self._revision
        status = self._statuses.get(name)
        if status is None:
            return Status(name=name, namespace="", state=State.APPLYING, desired_revision=head)
        if name in self._owed:
            return replace(
                status, state=State.APPLYING, desired_revision=head, message="", findings=(), gate=None
            )
        if status.gate:
            return status
        # No commit since its last pass has concerned it, so what held then holds for the head.
        live = head if status.state is State.LIVE else status.live_revision
        return replace(status, desired_revision=head, live_revision=live)

    def _announce(self) -> None:
        for listener in self.on_change:
            listener()


def _gist(status: Status | None) -> object:
    if status is None:
        return None
    # Only its times tell a repair from the same one before it.
    times = status.state is State.LIVE and status.steps
    return (
        status.state,
        status.message,
        status.findings,
        status.changes,
        times,
        status.gate and status.gate.reason,
    )
