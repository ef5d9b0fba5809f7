"""What a watch has shown, kept in memory, so that looking at it costs no request."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object
from reconciler.kube.watch import Watcher

T = TypeVar("T")


class Mirror(Generic[T]):
    """Keeps what `read` makes of each object, and calls `on_change` when that differs."""

    def __init__(
        self,
        connect: Callable[[], Kube],
        path: str,
        read: Callable[[Object], T],
        on_change: Callable[[], None],
        *,
        labels: str = "",
        fields: str = "",
    ) -> None:
        self._read, self._on_change = read, on_change
        self._kept: dict[str, T] = {}
        self._listed = threading.Event()
        self._watcher = Watcher(
            connect, path, self._take, labels=labels, fields=fields, on_listed=self._listed.set
        )
        self._watcher.ensure_running()

    def now(self) -> list[T]:
        """Raises `Trouble` while the watch is down, since an old picture is no picture."""
        if not self._listed.wait(10) or self._watcher.problem:
            raise Trouble(self._watcher.problem or "Kubernetes has yet to answer a watch.")
        return list(self._kept.copy().values())

    def stop(self) -> None:
        self._watcher.stop()

    def _take(self, event_type: str, found: Object) -> None:
        uid = found["metadata"]["uid"]
        before = self._kept.get(uid)
        if event_type == "DELETED":
            self._kept.pop(uid, None)
        else:
            self._kept[uid] = self._read(found)
        if self._kept.get(uid) != before:
            self._on_change()
