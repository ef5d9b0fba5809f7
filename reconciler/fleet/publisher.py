"""Keeping the branch's tip up to date in each Kubernetes cluster, none of which may delay another."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field

from reconciler.findings import Trouble
from reconciler.kube.client import ApiError, Clients
from reconciler.state.branch import Tip, read_tip, save_tip


@dataclass
class _Context:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stored: Tip | None = None
    carried: dict[str, tuple[str, str]] = field(default_factory=dict)
    forbidden: bool = False
    thread: threading.Thread | None = None


class Publisher:
    def __init__(self, clients: Clients, source: str) -> None:
        self._clients, self._source = clients, source
        self._contexts: dict[str | None, _Context] = {}
        self._revisions: list[str] = []
        self._places: dict[str, str | None] = {}
        self._trouble = ""

    def advance(self, revisions: list[str] | None, places: dict[str, str | None]) -> None:
        self._revisions, self._places = revisions or self._revisions, places

    def report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self.publish()

    def carry(self, context: str | None, name: str, recorded: str, latest: str) -> bool:
        """Whether the tip will be able to say so."""
        self._of(context).carried[name] = recorded, latest
        return self.works_in(context)

    def works_in(self, context: str | None) -> bool:
        return not self._of(context).forbidden

    def tip(self, context: str | None) -> Tip:
        """As it should be. What an earlier daemon carried is read first."""
        state = self._of(context)
        if state.stored is None:
            try:
                state.stored = read_tip(self._clients.get(context), self._source)
            except ApiError as answer:
                if answer.status != 403:
                    raise
                state.stored, state.forbidden = Tip(self._source), True
            for name, pair in state.stored.carried.items():
                state.carried.setdefault(name, pair)
        names = sorted(name for name, where in self._places.items() if where == context)
        pairs = {name: state.carried[name] for name in names if name in state.carried}
        carried = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        return Tip(self._source, self._revisions, names, self._trouble, carried)

    def publish_to(self, context: str | None) -> None:
        """A failure is left for the next pass, which publishes too."""
        state = self._of(context)
        with suppress(Trouble), state.lock:
            while self._revisions and (tip := self.tip(context)) != state.stored and not state.forbidden:
                try:
                    save_tip(self._clients.get(context), tip)
                except ApiError as answer:
                    state.forbidden = answer.status == 403
                    raise
                state.stored = tip

    def publish(self, delay: float = 0) -> None:
        for context in set(self._places.values()):
            state = self._of(context)
            if state.stored is not None:
                state.thread = threading.Timer(delay, self.publish_to, [context])
                state.thread.daemon = True
                state.thread.start()

    def close(self) -> None:
        for state in list(self._contexts.values()):
            if state.thread:
                state.thread.join(5)

    def _of(self, context: str | None) -> _Context:
        return self._contexts.setdefault(context, _Context())
