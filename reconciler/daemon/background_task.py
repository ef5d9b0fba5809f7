"""Side work that no pass may wait for, such as telling another service."""

from collections.abc import Callable

from reconciler.daemon.logs import Complaint, sentence
from reconciler.daemon.queue import WorkQueue
from reconciler.findings import Trouble


class BackgroundTask:
    """Runs `work` in the background after each request. `Trouble` is logged once, and tried again."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self._name, self._work = name, work
        self._failures = 0
        self._complaint = Complaint(name, f"The {name.replace('-', ' ')} works again.")
        self._queue = WorkQueue(self._try, concurrency=1)

    def request(self) -> None:
        self._queue.add(self._name)

    def finish(self, timeout: float) -> None:
        self._queue.wait_idle(timeout)
        self._queue.close()

    def _try(self, name: str) -> float | None:
        try:
            self._work()
        except Trouble as trouble:
            self._complaint.update(sentence(trouble))
            self._failures += 1
            return 2.0 ** min(self._failures - 1, 8)
        self._complaint.update(None)
        self._failures = 0
        return None
