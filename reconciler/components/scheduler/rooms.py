"""What is known of Nodes beyond what the watches show. To watch all their pods would cost too much."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

from reconciler.components.scheduler.machines import Machine
from reconciler.components.scheduler.pods import Amounts, added

_MOST_RECOUNTS = 50


class Rooms:
    def __init__(self) -> None:
        # By worker, for when it sleeps: the Node that it was last on.
        self.last: dict[str, Machine] = {}
        # By each Node that has had to turn a Pod away: when its pods were counted, and what they take.
        self._full: dict[str, tuple[float, Amounts]] = {}
        self._locks: dict[str, threading.Lock] = {}

    @property
    def full(self) -> dict[str, Amounts]:
        """No job may start there only to be given back, since it could preempt another."""
        return {node: taken for node, (_, taken) in self._full.copy().items()}

    @contextmanager
    def reserved(self, nodes: Iterable[str]) -> Iterator[None]:
        """Two gangs must not both count on the same room."""
        with ExitStack() as stack:
            for node in sorted({*nodes}):
                stack.enter_context(self._locks.setdefault(node, threading.Lock()))
            yield

    def note_full(self, node: str, taken: Amounts) -> None:
        self._full[node] = time.monotonic(), taken

    def note_bound(self, node: str, room: Amounts) -> None:
        if known := self._full.get(node):
            self._full[node] = known[0], added(known[1], room)

    def older_than(self, seconds: float) -> list[str]:
        ages = sorted((at, node) for node, (at, _) in self._full.copy().items())
        return [node for at, node in ages[:_MOST_RECOUNTS] if time.monotonic() - at >= seconds]

    def recount(self, node: str, taken_on: Callable[[str], Amounts]) -> None:
        with self.reserved([node]):
            self.note_full(node, taken_on(node))

    def forget_full(self) -> None:
        self._full.clear()
