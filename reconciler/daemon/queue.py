"""Runs work by name: never twice at once for a name, and once more if it is asked for meanwhile.

So that a slow or unreachable cluster delays no other, the bound on concurrency holds for each lane apart.
A lane is a group (a kubeconfig context) and a priority, and work that takes long gives up its place.
"""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from reconciler.daemon.logs import crashed

# Slow work included, a lane runs at most this many times the concurrency.
OVERFLOW = 8
_AFTER_A_CRASH = 30.0


@dataclass(frozen=True)
class _Lane:
    group: Hashable
    urgent: bool


class WorkQueue:
    def __init__(
        self,
        work: Callable[[str], float | None],
        concurrency: int,
        group_of: Callable[[str], Hashable] = lambda name: None,
        patience: float = 2,
    ) -> None:
        """`work` returns the seconds after which it wants to be run again, if it does."""
        self._work, self._concurrency, self._group_of, self._patience = work, concurrency, group_of, patience
        self._waiting: dict[str, _Lane] = {}
        self._running: dict[str, tuple[_Lane, float]] = {}
        self._timers: dict[str, tuple[_Lane, float]] = {}
        self._closed = False
        self._changed = threading.Condition()
        self._dispatcher = threading.Thread(target=self._dispatch, name="queue", daemon=True)
        self._dispatcher.start()

    def add(self, name: str, *, urgent: bool = False) -> None:
        lane = _Lane(self._group_of(name), urgent)
        with self._changed:
            if urgent or name not in self._waiting:
                self._waiting[name] = lane
                self._changed.notify_all()

    def alive(self) -> bool:
        return self._closed or self._dispatcher.is_alive()

    def longest_running(self) -> float:
        with self._changed:
            return max((time.monotonic() - began for _, began in self._running.values()), default=0)

    def close(self) -> None:
        """Start nothing more."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def wait_idle(self, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(
                lambda: not self._running and (self._closed or not self._waiting), timeout
            )

    def _dispatch(self) -> None:
        with self._changed:
            while not self._closed:
                now = time.monotonic()
                for name, (lane, due) in list(self._timers.items()):
                    if due <= now:
                        del self._timers[name]
                        self._waiting.setdefault(name, lane)
                self._start_what_fits(now)
                moments = [due for _, due in self._timers.values()]
                if self._waiting:
                    moments += [began + self._patience for _, began in self._running.values()]
                self._changed.wait(min((moment - now for moment in moments if moment > now), default=None))

    def _start_what_fits(self, now: float) -> None:
        running = Counter(lane for lane, _ in self._running.values())
        fresh = Counter(lane for lane, began in self._running.values() if began + self._patience > now)
        for name, lane in list(self._waiting.items()):
            full = fresh[lane] >= self._concurrency or running[lane] >= self._concurrency * OVERFLOW
            if full or name in self._running:
                continue
            del self._waiting[name]
            self._timers.pop(name, None)
            self._running[name] = lane, now
            running[lane] += 1
            fresh[lane] += 1
            threading.Thread(target=self._run, args=[name, lane], name=name, daemon=True).start()

    def _run(self, name: str, lane: _Lane) -> None:
        again_in: float | None = _AFTER_A_CRASH
        try:
            again_in = self._work(name)
        except Exception:
            crashed(f"The work on {name}")
        finally:
            with self._changed:
                del self._running[name]
                if again_in is not None:
                    self._timers[name] = _Lane(lane.group, urgent=False), time.monotonic() + again_in
                self._changed.notify_all()
