"""Where a cluster lives."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from reconciler.cluster.placeholders import is_placeholder
from reconciler.cluster.stops import Waiting
from reconciler.findings import Origin
from reconciler.kube.causes import Causes
from reconciler.kube.changes import Agreed
from reconciler.kube.client import Kube
from reconciler.kube.ref import Object
from reconciler.kube.shells import Shells
from reconciler.render import labels
from reconciler.shell import Shell

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Site:
    kube: Kube
    shells: Shells
    name: str
    namespace: str
    # Its cluster.yaml, for findings that no other line caused.
    origin: Origin
    interrupted: Callable[[], bool] = lambda: False
    # False outside the cluster's windows, where a roll starts no new drain.
    may_roll: Callable[[], bool] = lambda: True
    agreed: Agreed = field(default_factory=dict)
    # slurmcd has written none of the cluster's objects, so most likely none is there.
    is_new: bool = False

    @cached_property
    def causes(self) -> Causes:
        return Causes(self.kube, self.namespace)

    def pods(self, component: str, *, placeholders: bool = False) -> list[Object]:
        """Less those of sleeping workers, unless they are asked for."""
        selector = labels.selector(labels.of_component(self.name, component))
        found = self.kube.list("v1", "Pod", self.namespace, labels=selector)
        return [pod for pod in found if placeholders or not is_placeholder(pod)]

    def shell(self, pod: Object, container: str) -> Shell:
        return self.shells.get(self.kube, pod, container)

    def poll(self, look: Callable[[], T | None], seconds: float, what: str) -> T | None:
        """The first answer within `seconds`, for waits too short to leave the pass for."""
        start = time.monotonic()
        while (answer := look()) is None and (waited := time.monotonic() - start) < seconds:
            if self.interrupted():
                raise Waiting(what)
            time.sleep(min(0.01 + waited / 5, 0.5))
        return answer
