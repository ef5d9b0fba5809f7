"""What runs beside a cluster's passes, whatever becomes of its commits: its scaler and its Pod scheduler."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from reconciler.components.autoscale.policy import NAME as AUTOSCALE
from reconciler.components.autoscale.scaler import Scaler
from reconciler.components.scheduler.policy import NAME as SCHEDULER
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.scheduler import Orders, PodScheduler
from reconciler.kube.client import Clients, Kube
from reconciler.state.requests import is_suspended
from reconciler.sync.context import Context


class Companions:
    def __init__(self, clients: Clients, ask_for_pass: Callable[[str], None]) -> None:
        self._clients, self._ask_for_pass = clients, ask_for_pass
        self._scalers: dict[str, Scaler] = {}
        self._schedulers: dict[str, PodScheduler] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def follow(self, context: Context, kube_context: str | None) -> None:
        """Starts or stops each, by the release that Slurm runs."""
        site, active = context.site, context.release(context.record.active)
        details = active.rendered.details if active else {}
        # Its credentials may be renewed.
        connect: Callable[[], Kube] = partial(self._clients.get, kube_context)
        ask_for_pass = partial(self._ask_for_pass, site.name)
        orders = self._orders(context, Policy(**details.get(SCHEDULER, {})))
        with self._lock:
            if is_suspended(context.store.requests) or not details.get(AUTOSCALE):
                _stop(self._scalers.pop(site.name, None))
            elif site.name not in self._scalers and not self._is_closed:
                self._scalers[site.name] = Scaler(
                    site.name, lambda: replace(site, kube=connect()), ask_for_pass
                )
            if not orders.names:
                _stop(self._schedulers.pop(site.name, None))
            elif site.name in self._schedulers:
                self._schedulers[site.name].follow(orders)
            elif not self._is_closed:
                self._schedulers[site.name] = PodScheduler(site, connect, orders, ask_for_pass)

    def _orders(self, context: Context, policy: Policy) -> Orders:
        """A name is stored before a Pod is taken under it, and stays until no Pod has a job."""
        record, running = context.record, self._schedulers.get(context.site.name)
        kept = record.pod_schedulers
        orders = Orders(policy, frozenset(filter(None, [policy.name, *kept])), record.active or "")
        if running and running.is_idle(orders):
            orders = replace(orders, names=orders.names & {policy.name})
        if orders.names != {*kept}:
            record.pod_schedulers = sorted(orders.names)
            context.save()
        return orders

    def stir(self, name: str) -> None:
        if scaler := self._scalers.get(name):
            scaler.stir()

    def stop(self, name: str) -> None:
        with self._lock:
            _stop(self._scalers.pop(name, None))
            _stop(self._schedulers.pop(name, None))

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for name in [*self._scalers, *self._schedulers]:
            self.stop(name)


def _stop(companion: Scaler | PodScheduler | None) -> None:
    if companion:
        companion.stop()
