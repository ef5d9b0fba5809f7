"""Fetches the branch when woken, and at each poll in case a wake-up was lost."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from reconciler.daemon.logs import crashed, say
from reconciler.daemon.settings import Settings
from reconciler.daemon.status_cache import StatusCache
from reconciler.findings import Trouble
from reconciler.git.local import RefWatcher
from reconciler.git.mirror import Commit, Mirror

_TIDY_EVERY = 3600.0
# A fetch that has to mend the mirror runs git this many times, each within the timeout.
_MOST_GIT_CALLS = 10


@dataclass(frozen=True)
class Fetched:
    began: float = -math.inf
    # The newest commit that may be applied.
    commit: Commit | None = None
    # Why the branch's head is not that commit, and the head itself if it was fetched and then refused.
    trouble: Trouble | None = None
    refused: str = ""

    @property
    def reachable(self) -> bool:
        return bool(self.refused) or (self.commit is not None and self.trouble is None)


class Source:
    def __init__(self, settings: Settings, status_cache: StatusCache, on_fetch: Callable[[], None]) -> None:
        self.latest = Fetched()
        self._settings, self._status_cache, self._on_fetch = settings, status_cache, on_fetch
        remote = settings.remote
        self._mirror = Mirror(remote, settings.cache, settings.git_timeout, settings.signers)
        self._refs = RefWatcher(remote.local, remote.branch, self.wake) if remote.local else None
        self._woken = threading.Event()
        self._closed = False
        self._last_round = time.monotonic()
        self._thread = threading.Thread(target=self._run, name="source", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._woken.set()

    def alive(self) -> bool:
        longest = self._settings.poll + _MOST_GIT_CALLS * self._settings.git_timeout
        return self._thread.is_alive() and time.monotonic() - self._last_round < longest

    def close(self) -> None:
        self._closed = True
        self._woken.set()
        self._mirror.close()
        if self._thread.is_alive():
            self._thread.join()
        if self._refs:
            self._refs.close()

    def _run(self) -> None:
        tidied = time.monotonic()
        while True:
            self._woken.clear()
            self._last_round = time.monotonic()
            self._watch_refs()
            fetched = self._fetch()
            if self._closed:
                return
            self.latest = fetched
            self._status_cache.count(
                "fetch", "failed" if fetched.trouble else "ok", time.monotonic() - fetched.began
            )
            self._on_fetch()
            poll = None if self._settings.once else self._settings.poll
            if not self._woken.wait(poll) and time.monotonic() - tidied > _TIDY_EVERY:
                tidied = time.monotonic()
                with contextlib.suppress(Trouble):  # It is closing.
                    self._mirror.tidy()

    def _fetch(self) -> Fetched:
        began, trusted, head = time.monotonic(), self.latest.commit, None
        try:
            head = self._mirror.fetch()
            if trusted is None or head.revision != trusted.revision:
                self._mirror.verify(head)
        except Trouble as trouble:
            return Fetched(began, trusted, trouble.with_traceback(None), head.revision if head else "")
        except Exception as error:
            crashed("The fetch")
            return Fetched(began, trusted, Trouble(f"The fetch failed: {type(error).__name__}."))
        return Fetched(began, head)

    def _watch_refs(self) -> None:
        if self._refs is None or self._settings.once:
            return
        try:
            self._refs.ensure()
        except (FileNotFoundError, NotADirectoryError):
            pass  # The fetch says so.
        except OSError as error:
            self._refs.close()
            self._refs = None
            message = f"Can't watch the repository ({error.strerror}), so a push is seen at the next poll."
            say("file-watch-failed", message, logging.WARNING)
