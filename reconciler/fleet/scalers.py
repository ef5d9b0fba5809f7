"""A scaler for each cluster that has an autoscaled set, whatever becomes of its commits."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from reconciler.components.autoscale.policy import NAME
from reconciler.components.autoscale.scaler import Scaler
from reconciler.kube.client import Clients
from reconciler.state.requests import is_suspended
from reconciler.sync.context import Context


class Scalers:
    def __init__(self, clients: Clients, ask_for_pass: Callable[[str], None]) -> None:
        self._clients, self._ask_for_pass = clients, ask_for_pass
        self._running: dict[str, Scaler] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def follow(self, context: Context, kube_context: str | None) -> None:
        """Starts or stops one, by the release that Slurm runs."""
        site, active = context.site, context.release(context.record.active)
        if is_suspended(context.store.requests) or not (active and active.rendered.details.get(NAME)):
            self.stop(site.name)
            return
        with self._lock:
            if site.name not in self._running and not self._is_closed:
                self._running[site.name] = Scaler(
                    site.name,
                    # Its credentials may be renewed.
                    lambda: replace(site, kube=self._clients.get(kube_context)),
                    partial(self._ask_for_pass, site.name),
                )

    def stir(self, name: str) -> None:
        if scaler := self._running.get(name):
            scaler.stir()

    def stop(self, name: str) -> None:
        with self._lock:
            if scaler := self._running.pop(name, None):
                scaler.stop()

    def close(self) -> None:
        self._is_closed = True
        for name in list(self._running):
            self.stop(name)
