"""What one round's moves have to work with. A move may be cut short at any line: the next round goes on."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.components.scheduler import kube
from reconciler.components.scheduler.jobs import Slurm
from reconciler.components.scheduler.memory import Memory
from reconciler.components.scheduler.pods import NO_CLAIM, Claim, Pod
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.workers import Workers
from reconciler.shell import in_lane
from reconciler.workloads import layout

Action = Callable[[], object]
# Reasons of Events.
QUEUED, GANG_WAITING, UNSUITABLE = "SlurmJobQueued", "SunkGangWaiting", "SlurmNodeUnsuitable"


def slurm_of(site: Site, workers: Workers) -> Slurm:
    """Each thread has a shell of its own, so that a slow command delays no other."""
    shell = in_lane(site.shell(workers.controller, layout.CONTROLLER), threading.current_thread().name)
    return Slurm(Controller(shell, f"{layout.RUN}/client.conf"))


def cluster_of(site: Site) -> str:
    return f"{site.namespace}/{site.name}"


@dataclass(frozen=True)
class Round:
    site: Site
    policy: Policy
    workers: Workers
    # The nodes that Slurm has.
    nodes: frozenset[str]
    memory: Memory

    @property
    def slurm(self) -> Slurm:
        return slurm_of(self.site, self.workers)

    def claim(self, pod: Pod, job: str, *place: str) -> Claim:
        return Claim(cluster_of(self.site), pod.gang, job, *place)

    def telling(
        self, pods: Sequence[Pod], reason: str, message: str, job: str = "", *, warns: bool = False
    ) -> list[Action]:
        """Nothing for a Pod that says so already, which is why one that waits costs no request."""

        def tell(pod: Pod, claim: Claim | None) -> None:
            annotations = claim.annotations(pod.uid) if claim else NO_CLAIM
            kube.tell(self.site.kube, pod, reason, message, annotations, warns=warns)
            self.memory.told[pod.uid, message] = True

        return [
            partial(tell, pod, claim)
            for pod in pods
            if (pod.said, pod.claim) != (message, claim := self.claim(pod, job) if job else None)
            # Another cluster of the same scheduler's name may refuse it in other words.
            if claim or pod.claim or not self.memory.told.get((pod.uid, message))
        ]
