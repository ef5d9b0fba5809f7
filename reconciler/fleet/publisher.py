"""Keeping the branch's state up to date in each Kubernetes cluster, none of which may delay another."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace

from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.errors import ApiError
from reconciler.state.branch import HEARTBEAT_SECONDS, Branch, read_branch, save_branch
from reconciler.state.status import Status, seconds_since, timestamp


@dataclass
class _Context:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stored: Branch | None = None
    carried: dict[str, tuple[str, str]] = field(default_factory=dict)
    unrecorded: dict[str, Status] = field(default_factory=dict)
    forbidden: bool = False
    thread: threading.Thread | None = None


class Publisher:
    def __init__(self, clients: Clients, source: str) -> None:
        self._clients, self._source = clients, source
        self._contexts: dict[str | None, _Context] = {}
        self._revisions: list[str] = []
        self._places: dict[str, str | None] = {}
        self._trouble = ""
        self._seen_at, self._stopped = timestamp(time.time()), False

    def advance(self, revisions: list[str] | None, places: dict[str, str | None]) -> None:
        self._revisions, self._places = revisions or self._revisions, places

    def report(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            self.publish()

    def heartbeat(self) -> None:
        if seconds_since(self._seen_at) >= HEARTBEAT_SECONDS:
            self._seen_at = timestamp(time.time())
            self.publish()

    def note_unrecorded(self, context: str | None, name: str, status: Status | None) -> None:
        """A status that says the same as the last keeps its time, so that it is written once."""
        unrecorded = self._of(context).unrecorded
        last = unrecorded.pop(name, None)
        if status:
            is_same = last and replace(status, since=last.since, steps=last.steps) == last
            unrecorded[name] = last if last and is_same else status

    def carry(self, context: str | None, name: str, recorded: str, latest: str) -> bool:
        """Whether the branch's state will be able to say so."""
        self._of(context).carried[name] = recorded, latest
        return self.works_in(context)

    def works_in(self, context: str | None) -> bool:
        return not self._of(context).forbidden

    def branch(self, context: str | None) -> Branch:
        """As it should be. What an earlier daemon carried is read first."""
        state = self._of(context)
        if state.stored is None:
            try:
                state.stored = read_branch(self._clients.get(context), self._source)
            except ApiError as answer:
                if not answer.is_forbidden:
                    raise
                state.stored, state.forbidden = Branch(source=self._source), True
            for name, pair in state.stored.carried.items():
                state.carried.setdefault(name, pair)
        names = sorted(name for name, where in self._places.items() if where == context)
        pairs = {name: state.carried[name] for name in names if name in state.carried}
        carried = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        return Branch(
            source=self._source,
            revisions=self._revisions,
            clusters=names,
            trouble=self._trouble,
            carried=carried,
            unrecorded={name: each for name in names if (each := state.unrecorded.get(name))},
            seen_at=self._seen_at,
            stopped=self._stopped,
        )

    def name_clusters(self, context: str | None) -> None:
        """Before any has an outcome, or `status --wait` would not know to wait for the new ones."""
        stored = self._of(context).stored
        if stored is not None and len(stored.clusters) < [*self._places.values()].count(context):
            self.publish_to(context)

    def publish_to(self, context: str | None) -> None:
        """A failure is left for the next pass, which publishes too."""
        state = self._of(context)
        with suppress(Trouble), state.lock:
            while (
                self._revisions and (branch := self.branch(context)) != state.stored and not state.forbidden
            ):
                try:
                    save_branch(self._clients.get(context), branch)
                except ApiError as answer:
                    state.forbidden = answer.is_forbidden
                    raise
                state.stored = branch

    def publish(self, delay: float = 0) -> None:
        for context in set(self._places.values()):
            state = self._of(context)
            if state.stored is not None:
                state.thread = threading.Timer(delay, self.publish_to, [context])
                state.thread.daemon = True
                state.thread.start()

    def stop(self) -> None:
        """So that a daemon with the same history under another URL need not wait to miss this one."""
        self._seen_at, self._stopped = timestamp(time.time()), True
        self.publish()

    def flush(self) -> None:
        for state in list(self._contexts.values()):
            if state.thread:
                state.thread.join(5)

    def _of(self, context: str | None) -> _Context:
        return self._contexts.setdefault(context, _Context())
