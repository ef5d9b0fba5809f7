"""Notices pushes and commits to a repository on this machine. An event only means "ask git again"."""

import os
from collections.abc import Callable
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver

# Git changes a ref by renaming a lock file onto it. Reads, ours included, raise none of these.
_WRITES: list[type[events.FileSystemEvent]] = [
    events.FileMovedEvent,
    events.FileCreatedEvent,
    events.FileDeletedEvent,
    events.FileClosedEvent,
]


class RefWatcher(events.FileSystemEventHandler):
    def __init__(self, repository: Path, branch: str, wake: Callable[[], None]) -> None:
        self._repository = repository
        self._wake = wake
        self._endings = (f"/heads/{branch}", "/packed-refs", "/tables.list")
        self._observer: BaseObserver | None = None
        self._watched: tuple[Path, int, int] | None = None

    def ensure(self) -> None:
        """Start watching, or start again if the repository was replaced. Raise `OSError` if it can't."""
        git_dir = _git_dir(self._repository)
        refs = (git_dir / "refs").stat()
        # An inode's number is soon used again, so it takes the emitters too to tell a folder made anew.
        found = git_dir, refs.st_dev, refs.st_ino
        observer = self._observer
        if observer and found == self._watched and all(each.is_alive() for each in observer.emitters):
            return
        self.close()
        self._observer = observer = Observer()
        observer.start()
        observer.schedule(self, str(git_dir), event_filter=_WRITES)
        for store in (git_dir / "refs", git_dir / "reftable"):
            if store.is_dir():
                observer.schedule(self, str(store), recursive=True, event_filter=_WRITES)
        self._watched = found

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        if os.fsdecode(event.dest_path or event.src_path).endswith(self._endings):
            self._wake()

    def close(self) -> None:
        if self._observer:
            self._observer.stop()
            self._observer.join()
        self._observer = self._watched = None


def _git_dir(repository: Path) -> Path:
    """The folder with the branches, for a bare repository, a checkout or a linked worktree."""
    found = repository / ".git"
    if found.is_file():
        found = repository / os.fsdecode(found.read_bytes()).removeprefix("gitdir:").strip()
    elif not found.is_dir():
        found = repository
    if (found / "commondir").is_file():
        found /= os.fsdecode((found / "commondir").read_bytes()).strip()
    return found.resolve()
