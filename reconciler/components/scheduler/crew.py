"""The threads that make the moves, so that a worker which hangs delays only its own gang."""

import logging
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from enum import Enum, auto

from reconciler.components.scheduler.memory import Recent
from reconciler.components.scheduler.round import Action
from reconciler.findings import Trouble
from reconciler.kube.errors import ApiError

log = logging.getLogger(__name__)
AFTER_TROUBLE_SECONDS = 2
_THREADS = 4


class Lane(Enum):
    """Each has its own threads, so that a full queue or a slow webhook delays no deletion."""

    SUBMITTING = auto()
    PLACING = auto()
    ENDING = auto()
    TELLING = auto()


class Crew:
    def __init__(self, cluster: str, on_done: Callable[[], None]) -> None:
        self._cluster, self._on_done = cluster, on_done
        # What a thread is at work on, or is going to be; and what has just failed.
        self.busy: set[Hashable] = set()
        self.resting = Recent[Hashable, bool](AFTER_TROUBLE_SECONDS)
        self._complaints = Recent[str, bool](300)
        self._stopped = threading.Event()
        self._pools = {lane: ThreadPoolExecutor(_THREADS, f"{cluster}-{lane.name.lower()}") for lane in Lane}

    def start(self, lane: Lane, work: Mapping[Hashable, Sequence[Action]]) -> None:
        """In order, on one thread. What follows a failure is left for a later round."""
        self.busy.update(work)
        # A pool refuses once it is stopped.
        with suppress(RuntimeError):
            self._pools[lane].submit(self._work, work)

    def stop(self) -> None:
        self._stopped.set()
        for pool in self._pools.values():
            pool.shutdown(wait=False, cancel_futures=True)

    def fail(self, key: Hashable, cause: Exception) -> None:
        self.resting[key] = True
        self.complain(cause)

    def complain(self, cause: Exception) -> None:
        if not (self._complaints.get(str(cause)) or self._stopped.is_set()):
            self._complaints[str(cause)] = True
            bug = None if isinstance(cause, Trouble) else cause
            extra = {"event": "scheduler-failed", "fields": {"cluster": self._cluster}}
            log.log(
                logging.WARNING,
                "The Pod scheduler of %s has to wait: %s",
                self._cluster,
                cause,
                exc_info=bug,
                extra=extra,
            )

    def _work(self, work: Mapping[Hashable, Sequence[Action]]) -> None:
        goes_on = True
        for key, actions in work.items():
            goes_on = goes_on and self._try(key, actions)
            self.busy.discard(key)
            self._on_done()

    def _try(self, key: Hashable, actions: Sequence[Action]) -> bool:
        try:
            for action in actions:
                if not self._stopped.is_set():
                    action()
        except Exception as cause:
            if not (isinstance(cause, ApiError) and (cause.is_conflict or cause.is_missing)):
                self.fail(key, cause)
                return False
            # A Pod has changed since it was read, and the watch is about to show it.
            self._stopped.wait(0.1)
        return True
