"""The daemon's main thread. It is level-triggered: whatever wakes it, it looks at everything again."""

import contextlib
import math
import secrets
import signal
import socket
import time
from queue import Empty, SimpleQueue
from types import FrameType

from reconciler.daemon.driver import Driver, Fatal
from reconciler.daemon.logs import Complaint, say, sentence
from reconciler.daemon.notices import CommitStatuses, Notifications
from reconciler.daemon.settings import Election, Settings
from reconciler.daemon.source import Fetched, Source
from reconciler.daemon.status_cache import StatusCache
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.lease import Lease, own_namespace
from reconciler.state.status import Status

# With the Lease's release and the last notices, this fits the 30 s that Kubernetes gives a pod to stop.
_GRACE = 10.0
# Every call in a pass has a timeout, so only a bug can take this long.
_STUCK = 1800.0


class Daemon:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._status_cache = StatusCache(str(settings.remote))
        self._source = Source(settings, self._status_cache, self._wake)
        self._notifications = Notifications(settings.remote.secrets, self._status_cache.source)
        self._statuses = CommitStatuses(settings, self._status_cache) if settings.commit_status else None
        self._lease: Lease | None = None
        self._driver: Driver | None = None
        self._term: int | None = None
        self._leading_since = -math.inf
        self.interrupted = False
        self._wakeups: SimpleQueue[None] = SimpleQueue()  # Unlike an Event, safe in a signal handler.
        self._last_round = time.monotonic()
        self._source_complaint = Complaint("source", "The branch is being followed again.")
        self._lease_complaint = Complaint("lease", "The Lease can be reached again.")

    def run(self) -> list[Status]:
        """Until a signal, or with --once until every cluster has settled. Returns what is known of each."""
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        with contextlib.ExitStack() as stack:
            stack.callback(self._notifications.finish)
            if self._statuses:
                stack.callback(self._statuses.finish)
            stack.callback(self._source.close)
            self._source.start()
            if self._settings.listen:
                from reconciler.daemon.web import serve  # Slow to import, and most runs don't listen.

                stack.enter_context(
                    serve(self._settings.listen, self._settings.remote.secrets, self._status_cache, self)
                )
            if self._settings.election:
                stack.callback(self._stand(self._settings.election).release)
            stack.callback(self._step_down)
            while not self.interrupted and not self._finished():
                self._sleep()
                self._round()
        return self._status_cache.overview().clusters

    def hint(self) -> None:
        """The branch may have moved."""
        self._source.wake()
        if self._lease and self._lease.term() is None:
            self._lease.nudge()

    def faults(self) -> list[str]:
        """What a restart would mend."""
        driver = self._driver
        checks = {
            "The main loop is stuck.": time.monotonic() - self._last_round < 120,
            "Fetching has stopped.": self._settings.once or self._source.alive(),
            "Leader election has stopped.": self._lease is None or self._lease.alive(),
            "The work queue has stopped.": driver is None or driver.queue.alive(),
            "A pass is stuck.": driver is None or driver.queue.longest_running() < _STUCK,
        }
        return [fault for fault, well in checks.items() if not well]

    def obstacles(self) -> list[str]:
        """Why a push would not be acted on now."""
        found = self.faults()
        if self.interrupted:
            found.append("slurmcd is stopping.")
        if not self._source.latest.reachable:
            found.append(str(self._source.latest.trouble or "The branch has not been fetched yet."))
        if self._settings.election and (self._lease is None or not self._lease.holder or self._lease.problem):
            found.append((self._lease and self._lease.problem) or "No leader is known yet.")
        return found

    def _stand(self, election: Election) -> Lease:
        self._lease = Lease(
            Clients().get(None),
            election.namespace or own_namespace(),
            election.name,
            f"{socket.gethostname()}_{secrets.token_hex(4)}",
            duration=election.seconds,
            on_change=self._wake,
            on_nudge=self._source.wake,
        )
        self._lease.start()
        say("standby", f"Standing by until the Lease {election.name} is free.")
        return self._lease

    def _round(self) -> None:
        self._last_round = time.monotonic()
        if self._lease:
            self._lease_complaint.update(self._lease.problem)
            self._status_cache.set_problem("lease", self._lease.problem)
        if self._current_term() != self._term:
            self._change_term()
        trouble = self._follow()
        problem = sentence(trouble) if trouble else None
        self._source_complaint.update(problem)
        self._status_cache.set_problem("source", problem)
        if self._driver is None:
            return
        self._driver.report_source(trouble)
        self._driver.tend()

    def _follow(self) -> Trouble | None:
        fetched = self._source.latest
        trouble = fetched.trouble
        if fetched.refused and self._driver and self._statuses:
            self._statuses.refuse(fetched.refused, str(trouble))
        try:
            if self._driver and fetched.commit and self._is_current(fetched):
                self._driver.follow(fetched.commit)
        except Fatal:
            raise
        except Trouble as unreadable:
            trouble = unreadable
        if trouble and self._settings.once:
            raise trouble
        return trouble

    def _is_current(self, fetched: Fetched) -> bool:
        """What a standby fetched may be older than what the last leader applied, and would undo it."""
        return fetched.trouble is None and fetched.began >= self._leading_since

    def _current_term(self) -> int | None:
        return self._lease.term() if self._lease else 1

    def _change_term(self) -> None:
        if self._driver:
            self._step_down(grace=0)
            self._status_cache.reset(leading=False)
            say("standby", "The Lease was not renewed in time. Standing by.")
        self._term = term = self._current_term()
        if term is None:
            return
        if self._lease:
            say("leading", "This replica now leads.")
            self._leading_since = time.monotonic()
            self._source.wake()
        self._status_cache.reset(leading=True)
        self._driver = Driver(
            self._settings,
            self._status_cache,
            leading=lambda: self._current_term() == term,
            on_news=self._notifications.send,
            on_pass=self._wake,
        )

    def _step_down(self, grace: float = _GRACE) -> None:
        if self._driver:
            self._driver.close(grace)
            self._driver = None

    def _finished(self) -> bool:
        return self._settings.once and self._driver is not None and self._driver.settled()

    def _wake(self) -> None:
        self._wakeups.put(None)

    def _sleep(self) -> None:
        with contextlib.suppress(Empty):
            self._wakeups.get(timeout=1)
            while True:
                self._wakeups.get_nowait()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.interrupted = True
        signal.signal(number, signal.SIG_DFL)  # A second one ends it at once.
        self._wake()
