"""Runs the fleet's passes for one spell of leading. The next spell trusts nothing that this one remembers."""

import logging
import random
import time
from collections.abc import Callable
from functools import partial

from reconciler.daemon.background_task import BackgroundTask
from reconciler.daemon.history import MirrorHistory
from reconciler.daemon.logs import Complaint, say
from reconciler.daemon.queue import WorkQueue
from reconciler.daemon.settings import Settings
from reconciler.daemon.status_cache import StatusCache
from reconciler.findings import Refusal, Trouble
from reconciler.fleet.fleet import Fleet
from reconciler.fleet.watches import Watch
from reconciler.git.mirror import Commit
from reconciler.kube.client import Clients
from reconciler.kube.ref import Object
from reconciler.kube.watch import Watcher
from reconciler.state.status import State, Status
from reconciler.sync.context import Options


class Driver:
    def __init__(
        self,
        settings: Settings,
        status_cache: StatusCache,
        leading: Callable[[], bool],
        on_news: Callable[[Status], None],
        on_pass: Callable[[], None],
    ) -> None:
        self._settings, self._status_cache, self._leading = settings, status_cache, leading
        self._on_news, self._on_pass = on_news, on_pass
        self._stopping = self._closed = False
        self._clients = Clients(may_write=self.in_charge)
        options = Options(
            preflight=settings.preflight,
            replay=settings.replay,
            trial=settings.trial,
            probe=settings.probe,
            repair_drift=settings.repair_drift,
            wait_timeout=settings.wait_timeout,
            secrets=settings.remote.secrets,
        )
        self._fleet = Fleet(self._clients, str(settings.remote), settings.path, options, self._ask_for_pass)
        self.queue = WorkQueue(self._pass, settings.concurrency, self._fleet.context_of)
        self._revision = ""
        self._visited: set[str] = set()
        self._unsettled: set[str] = set()
        # Those that another cluster's pass has woken, until their own begins.
        self._woken: set[str] = set()
        self._watchers: dict[Watch, Watcher] = {}
        # Apart from the main loop, because finding out what to watch may wait on a dead context.
        self._tending = BackgroundTask("watch", self._tend_watches)
        self._watches_failing = False
        self._watch_complaint = Complaint("watch", "Every watch works again.")

    def in_charge(self) -> bool:
        return not self._closed and self._leading()

    def follow(self, commit: Commit) -> None:
        if commit.revision == self._revision or self._stopping:
            return
        try:
            names = self._fleet.advance(
                commit.revision, commit.tree, commit.ancestors, commit.contains, MirrorHistory(commit)
            )
        except Refusal as refusal:
            [cause, *_] = refusal.findings
            raise Trouble(f"In commit {commit.revision[:7]}, {cause.message}", cause.fix) from None
        if not self._revision and not any(map(self._fleet.context_of, names)):
            self._require_kubeconfig()
        self._status_cache.advance(commit.revision, names)
        if names or self._fleet.names():
            listed = ", ".join(names) if len(names) <= 5 else f"{len(names)} clusters"
            message = f"Commit {commit.revision[:7]} concerns {listed or 'no cluster'}."
            say("commit", message, revision=commit.revision, clusters=names)
        elif not self._settings.once:
            message = f"Commit {commit.revision[:7]} has no {self._settings.path}/NAME/cluster.yaml."
            say("commit", message, logging.WARNING, revision=commit.revision, clusters=names)
        self._unsettled.update(names)
        self._revision = commit.revision
        for name in names:
            self.queue.add(name, urgent=True)
        self._fleet.publish()

    def report_source(self, trouble: Trouble | None) -> None:
        self._fleet.report_source_trouble(trouble)

    def settled(self) -> bool:
        return bool(self._revision) and not (self._woken or self._unsettled)

    def tend(self) -> None:
        self._fleet.heartbeat()
        self._tending.request()

    def close(self, grace: float) -> None:
        """Let passes reach a point at which to stop. After `grace` seconds they can write no more."""
        self._stopping = True
        self.queue.close()
        self._tending.request()
        self._tending.finish(1)
        self.queue.wait_idle(grace)
        self._fleet.close()
        self._closed = True

    def _tend_watches(self) -> None:
        """Start those that are wanted or have died, and stop the rest."""
        wanted = set() if self._stopping else set(self._fleet.watches())
        if self._stopping:  # It may have begun meanwhile.
            wanted.clear()
        for watch in self._watchers.keys() - wanted:
            self._watchers.pop(watch).stop()
        for watch in wanted - self._watchers.keys():
            self._watchers[watch] = Watcher(
                partial(self._clients.get, watch.context),
                watch.path,
                partial(self._notice, watch.context),
                labels=watch.selector,
                on_listed=partial(self._catch_up, watch.context),
            )
        for watcher in self._watchers.values():
            watcher.ensure_running()
        failing = sorted(f"{watch.path}: {w.problem}" for watch, w in self._watchers.items() if w.problem)
        self._status_cache.set_problem("watch", f"Can't watch {failing[0]}" if failing else None)
        if bool(failing) != self._watches_failing and not self._stopping:
            self._watches_failing = bool(failing)
            self._watch_complaint.update(self._status_cache.problem("watch"))

    def _require_kubeconfig(self) -> None:
        try:
            self._clients.get(None)
        except Trouble as trouble:
            raise Fatal(str(trouble), trouble.fix) from None

    def _pass(self, name: str) -> float | None:
        ticket, began = self._status_cache.ticket(), time.monotonic()
        self._visited.add(name)
        if name in self._woken:
            self._unsettled.add(name)
            self._woken.discard(name)

        def interrupted() -> bool:
            return self._stopping or not self._leading() or self._status_cache.superseded(name, ticket)

        outcome = self._fleet.reconcile(name, interrupted)
        if not self.in_charge():
            return None
        status, seconds = outcome.status, time.monotonic() - began
        self._status_cache.count("pass", status.state.value if status else "Gone", seconds)
        if self._status_cache.record(name, ticket, status):
            if status:
                _log(status, seconds)
                self._on_news(status)
            else:
                say("gone", f"{name} is no longer followed.", cluster=name)
        if status is None:
            self._visited.discard(name)
        self._woken.update(outcome.wakes)
        for other in outcome.wakes:
            self.queue.add(other)
        if outcome.settled:
            self._unsettled.discard(name)
        self._on_pass()
        if status is None or (outcome.settled and self._settings.once):
            return None
        # The jitter spreads a large fleet's resyncs, so that nothing queues behind all of them.
        resync = self._settings.resync * random.uniform(0.7, 1)
        return resync if outcome.again_in is None else min(outcome.again_in, resync)

    def _notice(self, context: str | None, event_type: str, found: Object) -> None:
        for name in self._fleet.concerned(context, event_type, found):
            self._ask_for_pass(name)

    def _ask_for_pass(self, name: str) -> None:
        if name in self._unsettled or not self._settings.once:
            self.queue.add(name)

    def _catch_up(self, context: str | None) -> None:
        """No event tells of an object deleted between a pass and the start of its watch."""
        if not self._settings.once:
            for name in list(self._visited):
                if self._fleet.context_of(name) == context:
                    self.queue.add(name)


class Fatal(Trouble):
    """Trying again would not help."""


def _log(status: Status, seconds: float) -> None:
    well = (
        status.state in (State.LIVE, State.APPLYING, State.WAITING, State.SUSPENDED)
        and not status.has_drifted
    )
    headline = f"{status.name}: {status.state} at {status.desired_revision[:7]} ({seconds:.2f} s)"
    say(
        "state",
        f"{headline}. {status.message}".rstrip(),
        logging.INFO if well else logging.WARNING,
        cluster=status.name,
        seconds=round(seconds, 3),
        **{key: value for key, value in status.to_json().items() if key not in ("name", "message")},
    )
