"""What the scheduler remembers. It only keeps work from being repeated, and all of it runs out."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from reconciler.components.scheduler.jobs import Placeholder
from reconciler.components.scheduler.request import Refused, User

K = TypeVar("K")
V = TypeVar("V")


class Recent(Generic[K, V]):
    """A map whose entries last so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: dict[K, tuple[float, V]] = {}
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        end, value = self._entries.get(key) or (0, None)
        return value if time.monotonic() < end else None

    def __setitem__(self, key: K, value: V) -> None:
        now = time.monotonic()
        with self._lock:
            self._entries.pop(key, None)
            self._entries[key] = now + self._seconds, value
            # They are in the order in which they run out.
            while self._entries[oldest := next(iter(self._entries))][0] < now:
                del self._entries[oldest]

    def recall(self, key: K, find: Callable[[], V]) -> V:
        if (value := self.get(key)) is None:
            self[key] = value = find()
        return value


class Memory:
    """Each release starts with a new one, so that a commit which mends a refusal takes effect at once."""

    def __init__(self) -> None:
        self.refusals = Recent[object, Refused](30)
        # By namespace: its owners, and whether the daemon lacks its rights there.
        self.users = Recent[str, dict[str, User]](5)
        self.barred = Recent[str, bool](30)
        # By gang: the workers that have turned out to be closed to it alone, each with the reason.
        self.forbidden = Recent[tuple[str, str], dict[str, str]](600)
        # By a Pod's uid and a message.
        self.told = Recent[tuple[str, str], bool](30)
        # By the uids of a Job's waiting Pods: how many it is to have, if it has them all and if it has not.
        self.whole = Recent[frozenset[str], int](3600)
        self.short = Recent[frozenset[str], int](5)
        self.signalled = Recent[str, float](60)
        self.released = Recent[Placeholder, bool](5)
