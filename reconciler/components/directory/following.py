"""What the daemon remembers of a cluster's directory between passes, and the list that it makes of that."""

import math
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from reconciler.cluster.site import Site
from reconciler.components.directory.changes import doubtful_losses, next_list
from reconciler.components.directory.delivery import Parcel
from reconciler.components.directory.fetch import Fetch
from reconciler.components.directory.listing import Listing, listing_in, parts_of
from reconciler.components.directory.settings import Settings
from reconciler.components.directory.storage import Storage
from reconciler.components.directory.vetting import PRIVILEGED, beside
from reconciler.digest import digest
from reconciler.findings import Finding, first_few, warning
from reconciler.render.rendered import MAX_CONFIG_MAP_BYTES
from reconciler.state.directory import Directory
from reconciler.state.health import DirectoryHealth
from reconciler.state.status import timestamp

# A fetch that has taken this long makes the list stale, though it may yet end well.
_SLOW_SECONDS = 120


class Following:
    def __init__(self, site: Site, state: Directory) -> None:
        self._storage = Storage(site)
        self.parcel, self.listing = Parcel(dict(self._storage.parts)), Listing()
        # A stored list that was edited, or written only in part, is given to no pod.
        self.is_whole = False
        with suppress(ValueError):
            self.listing = listing_in(self.parcel.parts)
            self.is_whole = self.parcel.digest == state.digest
        self.fetch: Fetch | None = None
        # The last fetch that has ended, and when, on the monotonic clock.
        self._last: Fetch | None = None
        self._ended = -math.inf
        # The last answer that was believed, and when it came.
        self._believed: Listing | None = None
        self._believed_at = ""
        # When the answer came that the stored list is made of.
        self._read_at = state.health.read_at or state.written_at
        self._problem, self._skipped, self._doubted = "", list[str](), list[str]()

    def due_in(self, settings: Settings) -> float:
        """Seconds until a fetch is to be started, or looked at."""
        if self.fetch:
            return min(0.2 + self.fetch.age / 4, 10)
        if self._last is None or self._last.settings != settings:
            return 0
        return max(self._ended + settings.interval - time.monotonic(), 0)

    @property
    def has_tried(self) -> bool:
        return self._last is not None

    def read(self, site: Site, settings: Settings, patience: float) -> bool:
        """Starts a fetch if one is due, and returns whether one has ended. A push ends the wait for it."""
        if self.fetch and self.fetch.settings != settings:
            self.fetch = None
        if self.fetch is None and not self.due_in(settings):
            self.fetch = Fetch(site, settings, self.listing)
        while self.fetch and self.fetch.age < patience and not site.interrupted():
            if self.fetch.done.wait(0.01):
                break
        if not (self.fetch and self.fetch.done.is_set()):
            return False
        self._last, self.fetch, self._ended = self.fetch, None, time.monotonic()
        return True

    def weigh(self, state: Directory, git: Listing) -> None:
        """Believes the last fetch, or notes why not."""
        assert self._last
        last, self._doubted = self._last, []
        self._problem, self._skipped = last.problem, self._skipped if last.problem else last.skipped
        if not last.problem:
            had, fresh = beside(git, self.listing)[0], beside(git, last.listing)[0]
            lost = doubtful_losses(had, fresh, is_partial=last.is_partial)
            if lost and digest(lost) != state.accepted:
                self._doubted = lost
            else:
                self._believed, self._believed_at = last.listing, timestamp(time.time())
            self._skipped = self._skipped + ["what it refers to another server for"] * last.is_partial
        state.doubted, state.doubted_count = digest(self._doubted) * bool(self._doubted), len(self._doubted)

    def turn_off(self) -> None:
        self._believed, self._problem, self._skipped, self._doubted = Listing(), "", [], []
        self._last = self.fetch = None

    def revise(
        self, site: Site, state: Directory, git: Listing, sudo: Collection[str], idle: Callable[[], set[str]]
    ) -> bool:
        """Makes and stores the list that the pods are to have. Returns whether that is a new one."""
        if self._believed is None and not self.is_whole:
            return False
        had = beside(git, self.listing)[0]
        present = Listing({name: each for name, each in had.users.items() if not each.is_locked}, had.groups)
        fresh = present if self._believed is None else beside(git, self._believed)[0]
        listing = next_list(had, fresh, idle() if had.locked else ())
        parcel = Parcel(parts_of(listing, sudo, PRIVILEGED | git.groups.keys()))
        if any(len(text) > MAX_CONFIG_MAP_BYTES for text in parcel.parts.values()):
            self._problem, self._believed = "has more users, keys and members than can be stored", None
            return False
        self._storage.keep(site, parcel.parts)
        is_new = parcel.digest != state.digest
        if is_new:
            state.digest, state.written_at = parcel.digest, timestamp(time.time())
        if self._believed is not None:
            self._read_at = self._believed_at or self._read_at
        # A new daemon has yet to fetch the list that was accepted.
        state.accepted = "" if self.has_tried else state.accepted
        self.listing, self.parcel, self.is_whole = listing, parcel, True
        return is_new

    def health(self) -> DirectoryHealth:
        is_current = self._believed is not None and not (self._why_stale() or self._doubted)
        locked = len(self.listing.locked)
        return DirectoryHealth(
            users=len(self.listing.users) - locked,
            locked_out=locked,
            is_current=is_current,
            read_at="" if is_current else self._read_at,
        )

    def warnings(self, site: Site, git: Listing) -> list[Finding]:
        found, at = [], site.origin
        if why := self._why_stale():
            fix = "Users stay as they were. slurmcd keeps trying, and reads the Secret anew each time."
            found.append(warning("directory-unread", at, f"The directory {why}.", fix))
        if self._doubted:
            message = (
                f"By the directory, {first_few(self._doubted, 5)} would lose their entry, "
                "every key or every group. So the last list stays."
            )
            fix = (
                "Correct the directory or nsscache. If it is meant, "
                f"run `slurmcd accept-removals {site.name}`."
            )
            found.append(warning("directory-shrunk", at, message, fix))
        if skipped := self._skipped + beside(git, self._believed or Listing())[1]:
            message = f"Left out of the directory's list: {first_few(skipped, 10)}."
            fix = "Correct them in the directory, or filter them out. See docs/how-to/directory.md."
            found.append(warning("directory-entries-skipped", at, message, fix))
        return found

    def _why_stale(self) -> str:
        is_slow = self.fetch and self.fetch.age > _SLOW_SECONDS
        return self._problem or ("is slow to answer" if is_slow else "")
