"""The questions that the pass asks of a target. The pass itself is the same for all of them."""

import shlex
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from reconciler.cluster.controller import Controller, set_state
from reconciler.findings import Finding, Origin, Refusal, error, warning
from reconciler.kube import changes, pods
from reconciler.kube.changes import Agreed, Change
from reconciler.kube.client import ApiError, Kube
from reconciler.kube.ref import Object, Ref
from reconciler.kube.shells import Shells
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.shell import Shell
from reconciler.slurm.files import SlurmFiles
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.tree import Tree

T = TypeVar("T")


class Waiting(Exception):
    """The pass can't go on yet, and will be run again. The message finishes "Waiting for ..."."""


class Failure(Exception):
    """What was written does not work, so the last good revision must come back."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(findings[0].message)
        self.findings = list(findings)


@dataclass(frozen=True, kw_only=True)
class Site:
    """Where a cluster lives."""

    kube: Kube
    shells: Shells
    name: str
    namespace: str
    # Its cluster.yaml, for findings that no other line caused.
    origin: Origin
    interrupted: Callable[[], bool] = lambda: False
    agreed: Agreed = field(default_factory=dict)
    # slurmcd has written none of the cluster's objects, so most likely none is there.
    is_new: bool = False
    # Only what people changed by hand could differ, and that is to be reported and left.
    leaves_drift: bool = False
    # The state of each partition that an admin has closed, and that a reconfigure would reopen.
    closed_by_hand: Callable[[Controller], dict[str, str]] = lambda controller: {}

    def pods(self, component: str) -> list[Object]:
        selector = labels.selector(labels.of_component(self.name, component))
        return self.kube.list("v1", "Pod", self.namespace, labels=selector)

    def shell(self, pod: Object, container: str) -> Shell:
        return self.shells.get(self.kube, pod, container)

    def reclosing(self, controller: Controller) -> str:
        """Shell to run straight after a reconfigure, before Slurm next starts jobs."""
        states = self.closed_by_hand(controller).items()
        return "".join(f"{shlex.join(['scontrol', *set_state(*each)])} || true\n" for each in states)

    def poll(self, look: Callable[[], T | None], seconds: float, what: str) -> T | None:
        """The first answer within `seconds`, for waits too short to leave the pass for."""
        start = time.monotonic()
        while (answer := look()) is None and (waited := time.monotonic() - start) < seconds:
            if self.interrupted():
                raise Waiting(what)
            time.sleep(min(0.01 + waited / 5, 0.5))
        return answer


class Target(ABC):
    """Every method may be cut short at any point, and is then called again."""

    def __init__(self, site: Site) -> None:
        self.site = site

    def complete(self, spec: ClusterSpec, rendered: Rendered, tree: Tree) -> Rendered:
        """Add what rendering can't know without I/O, such as Node labels. Writes nothing."""
        return rendered

    def carrying(self, rendered: Rendered) -> Rendered:
        """With its objects brought in line with its files, after a change of topology."""
        return rendered

    def files_before_us(self) -> SlurmFiles:
        """Slurm's files on a cluster that slurmcd is taking over, for `diff`."""
        return {}

    def as_found(self) -> Rendered | None:
        """A cluster that slurmcd is taking over, as what to go back to if the first change fails."""
        return None

    def refreshed(self, rendered: Rendered) -> Rendered | None:
        """A stored rendering with the parts that are someone else's brought up to date, if they are not."""
        return None

    def overwrites(self, rendered: Rendered, ours: list[Rendered]) -> list[Finding]:
        """What people wrote by hand and a write would lose. `ours` is what we may have written ourselves."""
        return []

    def plan(self, rendered: Rendered) -> list[Change]:
        """Dry-run every object. Writes nothing, and raises `Refusal` for what Kubernetes won't take."""
        return [self.plan_object(rendered, wanted) for wanted in rendered.objects]

    def plan_object(self, rendered: Rendered, wanted: Object) -> Change:
        site, ref = self.site, Ref.of(wanted)
        at = rendered.origins.get((ref.kind, ref.name), site.origin)
        if site.is_new and (change := changes.plan_creation(site.kube, self.adjust(wanted, None))):
            return change
        try:
            live = site.kube.get(ref)
            if live is not None and not self.may_claim(live):
                owner = live["metadata"].get("labels", {}).get(labels.CLUSTER)
                whose = f"belongs to cluster {owner}" if owner else "exists, and slurmcd did not make it"
                fix = "Give this cluster another name or namespace."
                raise Refusal(error("object-claimed", at, f"{ref} in {site.namespace} {whose}.", fix))
            return changes.plan(site.kube, self.adjust(wanted, live), live, site.agreed)
        except ApiError as answer:
            if not is_refusal(answer):
                raise
            raise Refusal(refused_object(ref, at, answer)) from None

    def may_claim(self, live: Object) -> bool:
        return bool(live["metadata"].get("labels", {}).get(labels.CLUSTER) == self.site.name)

    def adjust(self, wanted: Object, live: Object | None) -> Object:
        """The object to apply for now, where the rendered one must wait, as for a drain."""
        return wanted

    def effects(self, rendered: Rendered, planned: list[Change]) -> list[str]:
        """What will restart or drain, in words, for `diff`."""
        return []

    def expected(self, rendered: Rendered, active: Rendered | None) -> Rendered:
        """For the guards: with what Slurm will also read and the rendering does not hold."""
        return rendered

    def hazards(self, rendered: Rendered, active: Rendered | None) -> list[Finding]:
        """The target's own reasons to hold a change, beside those of Slurm's files."""
        return []

    def apply(self, rendered: Rendered, planned: list[Change]) -> None:
        for change in planned:
            changes.apply(self.site.kube, change, self.site.agreed)

    def running(self, component: str) -> list[Object]:
        """The pods of "slurmctld" or "slurmd" whose main container is up."""
        return [pod for pod in self.site.pods(component) if pods.is_running(pod, component)]

    @abstractmethod
    def controller(self) -> Controller | None:
        """None while slurmctld's container is not running."""

    @abstractmethod
    def activate(self, rendered: Rendered, *, again: bool = False) -> list[Finding]:
        """Have the daemons load these files, if they haven't or if `again`. Returns warnings."""

    def settle(self, rendered: Rendered, good: Rendered | None) -> list[Finding]:
        """The slow rest, such as rolling workers. `good` is the last that worked. Returns warnings."""
        return []

    def vacate(self, doomed: list[Ref]) -> None:
        """Return only when deleting these objects costs no job; until then, drain and raise `Waiting`."""
        return


def drift(at: Origin, what: str) -> Finding:
    fix = "Commit the change if it is meant; the next reconfigure or apply undoes it."
    return warning("drift", at, f"Changed outside Git: {what}", fix)


def is_refusal(answer: ApiError) -> bool:
    """Whether the object is at fault, rather than the server or our permissions."""
    if answer.status == 403:
        return " cannot " not in str(answer) and "being terminated" not in str(answer)
    return answer.status in (400, 404, 413, 422) or "typed patch object" in str(answer)


def refused_object(ref: Ref, at: Origin, answer: ApiError) -> Finding:
    # The server's words may quote the object.
    why = f"Kubernetes says: HTTP {answer.status}" if ref.kind == "Secret" else str(answer)
    fix = "Correct the value that it names. slurmcd never deletes an object to change a fixed field."
    return error("object-refused", at, f"{ref} was refused. {why}", fix)
