"""Leader election by Lease. A clock is compared only with its own earlier reading, never with another's."""

import contextlib
import math
import secrets
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.pods import annotation
from reconciler.kube.ref import Object
from reconciler.kube.watch import Watcher

# A standby changes this to make the leader fetch.
NUDGE = "slurmcd.io/fetch-requested"
_API_VERSION = "coordination.k8s.io/v1"
_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


def own_namespace() -> str:
    return _OWN_NAMESPACE.read_text().strip() if _OWN_NAMESPACE.exists() else "default"


class Lease:
    def __init__(
        self,
        kube: Kube,
        namespace: str,
        name: str,
        identity: str,
        *,
        duration: float = 15,
        on_change: Callable[[], None] = lambda: None,
        on_nudge: Callable[[], None] = lambda: None,
    ) -> None:
        self.holder = ""
        self.problem: str | None = None
        self._kube, self._name, self._identity, self._duration = kube, name, identity, duration
        self._on_change, self._on_nudge = on_change, on_nudge
        self._leases = f"/apis/{_API_VERSION}/namespaces/{namespace}/leases"
        self._held: tuple[int, float] = 0, -math.inf  # The term's number, and when it ends.
        self._seen: Object = {}
        self._seen_at = -math.inf
        self._last_nudge = ""
        self._nudge_wanted = False
        self._stopped = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="lease", daemon=True)
        self._watcher = Watcher(lambda: kube, self._leases, self._notice, fields=f"metadata.name={name}")

    def start(self) -> None:
        self._thread.start()
        self._watcher.ensure_running()

    def alive(self) -> bool:
        return self._thread.is_alive()

    def term(self) -> int | None:
        """A number for this unbroken spell of leading. It turns None by itself, even if renewal hangs."""
        number, end = self._held
        return number if time.monotonic() < end else None

    def nudge(self) -> None:
        """Have `on_nudge` called in the leader. It is tried until it has been written."""
        self._nudge_wanted = True
        self._wake.set()

    def release(self) -> None:
        """Stop, and let a standby take over at once."""
        self._stopped = True
        self._wake.set()
        self._watcher.stop()
        self._thread.join()
        self._held = self._held[0], -math.inf
        if self.holder == self._identity:
            with contextlib.suppress(Trouble):  # Then it runs out.
                ours = {"op": "test", "path": "/spec/holderIdentity", "value": self._identity}
                free = {"op": "replace", "path": "/spec/holderIdentity", "value": ""}
                self._request("PATCH", [ours, free], "application/json-patch+json")

    def _run(self) -> None:
        while not self._stopped:
            self._wake.clear()
            try:
                self._contend()
                self._send_nudge()
                self.problem = None
            except Trouble as trouble:
                if isinstance(trouble, ApiError) and trouble.is_conflict:
                    self._wake.set()
                else:
                    self.problem = str(trouble)
            self._on_change()
            time.sleep(0.05)  # Bounds the rate, however often it is woken.
            self._wake.wait(self._duration / 8)

    def _contend(self) -> None:
        lease = self._read()
        spec = lease.get("spec", {})
        # A deleted Lease is no release: its holder may go on writing until its time is up.
        if spec and spec != self._seen:
            self._seen, self._seen_at = spec, time.monotonic()
        self.holder = self._seen.get("holderIdentity") or ""
        if self.holder != self._identity:
            self._held = self._held[0], -math.inf
            lasts = self._seen.get("leaseDurationSeconds", self._duration)
            if self.holder and time.monotonic() < self._seen_at + lasts:
                return
        self._take(lease)

    def _read(self) -> Object:
        try:
            lease = self._request("GET")
        except ApiError as error:
            if not error.is_missing:
                raise
            return {"apiVersion": _API_VERSION, "kind": "Lease", "metadata": {"name": self._name}}
        if annotation(lease, NUDGE) != self._last_nudge:
            self._last_nudge = annotation(lease, NUDGE)
            self._on_nudge()
        return lease

    def _take(self, lease: Object) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = lease.get("spec", {}) | {"renewTime": now, "leaseDurationSeconds": math.ceil(self._duration)}
        if spec.get("holderIdentity") != self._identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        asked = time.monotonic()
        # The resourceVersion that was read makes this fail if another replica wrote first.
        method = "PUT" if "resourceVersion" in lease["metadata"] else "POST"
        self._seen = self._request(method, lease | {"spec": spec})["spec"]
        self.holder = self._identity
        # The last third is left for writes that are already on their way.
        self._held = self.term() or self._held[0] + 1, asked + self._duration * 2 / 3

    def _send_nudge(self) -> None:
        if not self._nudge_wanted:
            return
        self._nudge_wanted = False
        try:
            changes = {"metadata": {"annotations": {NUDGE: secrets.token_hex(8)}}}
            self._request("PATCH", changes, "application/merge-patch+json")
        except Trouble:
            self._nudge_wanted = True
            raise

    def _notice(self, event_type: str, lease: Object) -> None:
        if not lease.get("spec", {}).get("holderIdentity") or annotation(lease, NUDGE) != self._last_nudge:
            self._wake.set()

    def _request(self, method: str, body: object = None, content_type: str = "application/json") -> Object:
        path = self._leases if method == "POST" else f"{self._leases}/{self._name}"
        return self._kube.request(
            method, path, body=body, content_type=content_type, timeout=self._duration / 4
        )
