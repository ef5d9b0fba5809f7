"""List, then watch, until stopped. The client's own informer has no back-off and no read timeout."""

import contextlib
import json
import random
import threading
import time
from collections.abc import Callable
from typing import Any

import urllib3

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object

_FIRST_PAUSE = 0.25
_LONGEST_PAUSE = 15.0
_KEPT_METADATA = ("name", "namespace", "uid", "labels")


class Watcher:
    """Calls `on_event(type, object)` for each object there is, and then for each change, on its own thread.

    No object is kept. One that vanished while the watch was down comes as DELETED with its metadata alone.
    """

    def __init__(
        self,
        connect: Callable[[], Kube],
        path: str,
        on_event: Callable[[str, Object], None],
        *,
        labels: str = "",
        fields: str = "",
        on_listed: Callable[[], None] = lambda: None,
        silence: float = 70,
    ) -> None:
        # Why it isn't watching, or None while it is.
        self.problem: str | None = None
        self._connect = connect
        self._path = path
        self._on_event = on_event
        self._on_listed = on_listed
        self._selectors = [("labelSelector", labels), ("fieldSelector", fields)]
        self._silence = silence
        self._version = ""
        # By uid: the object's version, and as JSON what its DELETED event would hold.
        self._known: dict[str, tuple[str, str]] = {}
        self._response: Any = None
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def ensure_running(self) -> None:
        """Start its thread, or start it again if it has died."""
        if not self._stopped.is_set() and not (self._thread and self._thread.is_alive()):
            self._version = ""
            self._thread = threading.Thread(target=self._run, name=f"watch {self._path}", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if response := self._response:
            with contextlib.suppress(OSError, ValueError, RuntimeError):  # It has just ended by itself.
                response.shutdown()

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                kube = self._connect()
                self._version = self._version or self._list(kube)
                self._watch(kube)
            except ApiError as error:
                self.problem = None if error.is_expired else str(error)
                if error.status:
                    self._version = ""
            except Trouble as trouble:
                self.problem = str(trouble)
            except (urllib3.exceptions.HTTPError, OSError):
                self.problem = "The watch went silent or was cut."
            except Exception as error:
                self.problem, self._version = f"The watch failed: {type(error).__name__}.", ""
            # Whatever ended it, one that ends soon is not tried again at once.
            if self.problem is None and time.monotonic() - began > pause:
                pause = _FIRST_PAUSE
            else:
                self._stopped.wait(pause * random.uniform(0.8, 1))
                pause = min(pause * 2, _LONGEST_PAUSE)

    def _list(self, kube: Kube) -> str:
        vanished = set(self._known)
        token = ""
        while True:
            query = [*self._selectors, ("limit", "200"), ("continue", token)]
            page = kube.request("GET", self._path, query=query)
            of_kind = {"apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
            for item in page["items"]:
                uid = item["metadata"]["uid"]
                vanished.discard(uid)
                if uid not in self._known:
                    self._deliver("ADDED", of_kind | item)
                elif self._known[uid][0] != item["metadata"]["resourceVersion"]:
                    self._deliver("MODIFIED", of_kind | item)
            if not (token := page["metadata"].get("continue")):
                break
        for uid in vanished:
            self._deliver("DELETED", json.loads(self._known[uid][1]))
        self._on_listed()
        return str(page["metadata"]["resourceVersion"])

    def _watch(self, kube: Kube) -> None:
        query = {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            # The server ends a healthy watch before the silence can run out.
            "timeoutSeconds": str(max(1, int(self._silence * 0.8))),
        }
        self._response = response = kube.stream(self._path, [*self._selectors, *query.items()], self._silence)
        try:
            self.problem = None
            if self._stopped.is_set():
                return
            for line in response:
                event = json.loads(line)
                found = event["object"]
                if event["type"] == "ERROR":
                    raise ApiError(found.get("code", 500), f"Kubernetes says: {found.get('message')}")
                if event["type"] != "BOOKMARK":
                    self._deliver(event["type"], found)
                self._version = found["metadata"]["resourceVersion"]
        finally:
            self._response = None
            response.close()
            response.release_conn()

    def _deliver(self, event_type: str, found: Object) -> None:
        if self._stopped.is_set():
            return
        self._on_event(event_type, found)
        metadata = found["metadata"]
        if event_type == "DELETED":
            self._known.pop(metadata["uid"], None)
            return
        kept = {key: metadata[key] for key in _KEPT_METADATA if key in metadata}
        outline = {"apiVersion": found["apiVersion"], "kind": found["kind"], "metadata": kept}
        self._known[metadata["uid"]] = metadata["resourceVersion"], json.dumps(outline)
