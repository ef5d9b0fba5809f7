"""Makes the moves. Each may be cut short at any line, since the next look finds what is left."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.components.scheduler import kube
from reconciler.components.scheduler.decide import Evict, Finish, Move, Place, Queued, Release, Submit, Wait
from reconciler.components.scheduler.jobs import End, Placeholder, Slurm
from reconciler.components.scheduler.machines import obstacle
from reconciler.components.scheduler.memory import Memory
from reconciler.components.scheduler.pods import NO_CLAIM, Amounts, Claim, Pod, added
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.request import Refused, exclusions, request_for
from reconciler.components.scheduler.workers import Workers
from reconciler.findings import Trouble, counted
from reconciler.shell import in_lane
from reconciler.slurm import hostlist
from reconciler.workloads import layout
from reconciler.workloads.delivery import in_each

Action = Callable[[], object]
UNSUITABLE = "SlurmNodeUnsuitable"
# These come and go as other jobs do, and each change would cost a write to every Pod that waits.
_IN_LINE = ("None", "Priority", "Resources", "Prolog")


def slurm_of(site: Site, workers: Workers) -> Slurm:
    """Each thread has a shell of its own, so that a slow command delays no other."""
    shell = in_lane(site.shell(workers.controller, layout.CONTROLLER), threading.current_thread().name)
    return Slurm(Controller(shell, f"{layout.RUN}/client.conf"))


def cluster_of(site: Site) -> str:
    return f"{site.namespace}/{site.name}"


@dataclass(frozen=True)
class Hands:
    site: Site
    policy: Policy
    workers: Workers
    # The nodes that Slurm has.
    nodes: frozenset[str]
    memory: Memory = field(repr=False)

    def actions(self, move: Move) -> list[Action]:
        """Nothing for a move that has been made already, so a Pod that waits costs no request."""
        match move:
            case Submit(pods):
                unsuitable = self._unsuitable(pods)
                if refused := self.memory.refusals.get(_request_key(pods, unsuitable)):
                    return self._telling(pods, refused.reason, str(refused), warns=True)
                return [partial(self._submit, pods, unsuitable)]
            case Queued(pods, job):
                return self._keeping(pods, job)
            case Wait(pods, message):
                return self._telling(pods, "SunkGangWaiting", message)
            case Place(pods, job, workers):
                return [partial(self._place, pods, job, workers)]
            case Evict(pods, message):
                return [partial(kube.evict, self.site.kube, pod, message) for pod in pods]
            case Finish(pods, job, end):
                return [partial(self._finish, pods, job, end)]
            case Release(job):
                return [] if self.memory.released.get(job) else [partial(self._release, job)]

    @property
    def slurm(self) -> Slurm:
        return slurm_of(self.site, self.workers)

    def size_of(self, pods: Sequence[Pod]) -> int:
        waiting = [pod for pod in pods if pod.is_waiting]
        if waiting[0].size is not None:
            return waiting[0].size
        uids = frozenset(pod.uid for pod in waiting)
        if (size := self.memory.whole.get(uids) or self.memory.short.get(uids)) is None:
            if self._is_barred(waiting[0].namespace):
                # All that can be done is to tell each Pod so.
                return len(uids)
            size = kube.size_of(self.site.kube, waiting[0])
            (self.memory.whole if size <= len(uids) else self.memory.short)[uids] = size
        return size

    def lift_drain(self, worker: str) -> None:
        self.slurm.lift_drain(worker)

    def _claim(self, pod: Pod, job: str, *place: str) -> Claim:
        return Claim(cluster_of(self.site), pod.gang, job, *place)

    def _telling(
        self, pods: Sequence[Pod], reason: str, message: str, job: str = "", *, warns: bool = False
    ) -> list[Action]:
        actions: list[Action] = []
        for pod in pods:
            claim = self._claim(pod, job) if job else None
            if (pod.said, pod.claim) != (message, claim):
                annotations = claim.annotations(pod.uid) if claim else NO_CLAIM
                actions.append(
                    partial(kube.tell, self.site.kube, pod, reason, message, annotations, warns=warns)
                )
        return actions

    def _unsuitable(self, pods: Sequence[Pod]) -> dict[str, str]:
        shunned = self.memory.shunned.get((pods[0].namespace, pods[0].gang)) or {}
        return {
            name: why
            for name, why in {**self.workers.unsuitable(pods), **shunned}.items()
            if name in self.nodes
        }

    def _no_room(self, size: int, unsuitable: Mapping[str, str]) -> str:
        left = len(self.nodes) - len(unsuitable)
        if not unsuitable or left >= size:
            return ""
        few = (
            f"Its gang needs {size} workers, and only {left} can take it" if left else "No worker can take it"
        )
        return f"{few}: {unsuitable[min(unsuitable)]}."

    def _submit(self, pods: list[Pod], unsuitable: Mapping[str, str]) -> None:
        key, namespace = _request_key(pods, unsuitable), pods[0].namespace
        if (refused := self.memory.refusals.get(key)) is None:
            try:
                job = self._try_to_submit(pods, namespace, unsuitable)
            except Refused as why:
                refused = self.memory.refusals[key] = why
        if refused:
            actions = self._telling(pods, refused.reason, str(refused), warns=True)
        else:
            actions = self._telling(pods, "SlurmJobQueued", _why_queued(job, "None"), job)
        for action in actions:
            action()

    def _try_to_submit(self, pods: list[Pod], namespace: str, unsuitable: Mapping[str, str]) -> str:
        # Before a job is submitted that could never have its Pod.
        if self._is_barred(namespace):
            raise Refused(f"slurmcd may not bind Pods in {namespace}. {kube.how_to_grant(namespace)}")
        known = self.memory.users.recall(namespace, lambda: self.slurm.users(self.policy.users_of(namespace)))
        request = request_for(pods, self.policy, known, unsuitable)
        if why := self._no_room(len(pods), unsuitable):
            raise Refused(why, UNSUITABLE)
        try:
            return self.slurm.submit(pods, request)
        except Refused as refused:
            if not unsuitable or "node" not in str(refused).lower():
                raise
            note = f"{counted(len(unsuitable), 'worker')} had to be left out: {unsuitable[min(unsuitable)]}."
            raise Refused(f"{refused} {note}", refused.reason) from None

    def _is_barred(self, namespace: str) -> bool:
        return self.memory.barred.recall(namespace, lambda: kube.lacks_rights(self.site.kube, namespace))

    def _keeping(self, pods: list[Pod], job: Placeholder) -> list[Action]:
        """Labels and taints change, and workers move, while a job waits."""
        unsuitable = self._unsuitable(pods)
        why = self._no_room(job.size, unsuitable)
        message = f"Its Slurm job is {job.id}. {why}" if why else _why_queued(job.id, job.reason)
        actions = self._telling(
            pods, UNSUITABLE if why else "SlurmJobQueued", message, job.id, warns=bool(why)
        )
        try:
            wanted = exclusions(pods[0].needs, unsuitable) & self.nodes
        except Refused:
            return actions
        if (
            job.state == "PENDING"
            and not why
            and wanted != self.nodes.intersection(hostlist.expand(job.excluded))
        ):
            actions.append(lambda: self.slurm.exclude(job, wanted))
        return actions

    def _place(self, pods: list[Pod], job: Placeholder, workers: list[str]) -> None:
        api = self.site.kube
        # First, since it fails for a Pod that has changed since it was read.
        pods = [kube.hush(api, pod) if pod.said else pod for pod in pods]
        self._pin(job, workers, "touch")
        # Two gangs must not both count on the same room.
        with self.memory.placing:
            places, refusals = self._seat(pods, job, workers)
            # An epilog that began before its pin has not waited.
            if not self.slurm.still_runs(job):
                return
            for pod, worker in places.items() if len(places) == len(pods) else ():
                kube.bind(
                    api,
                    pod,
                    self.workers.machine(worker).name,
                    self._claim(pod, job.id, worker, job.restarts),
                )
        if len(places) < len(pods):
            self._give_back(pods, job, refusals)
            return
        for pod, worker in places.items():
            message = f"Slurm job {job.id} has {worker}, on Node {self.workers.machine(worker).name}."
            kube.announce(api, pod, "Scheduled", message)

    def _seat(
        self, pods: list[Pod], job: Placeholder, workers: list[str]
    ) -> tuple[dict[Pod, str], dict[str, str]]:
        """A worker for each Pod, as far as there is one; and why the others won't do."""
        api, ours = self.site.kube, {pod.uid for pod in pods}
        places: dict[Pod, str] = {}
        refusals: dict[str, str] = {}
        taken: dict[str, Amounts] = {}
        for worker in workers:
            if len(places) == len(pods):
                break
            pod, machine = pods[len(places)], self.workers.machine(worker)
            if machine.name not in taken:
                taken[machine.name] = kube.taken_on(api, machine.name, but=ours)
            if why := obstacle(pod.needs, machine, taken[machine.name]):
                refusals[worker] = f"Node {machine.name} {why}"
            elif why := kube.binding_refused(api, pod, machine.name, self._claim(pod, job.id)):
                refusals[worker] = f"it may not be bound to Node {machine.name} ({why})"
            else:
                places[pod] = worker
                taken[machine.name] = added(taken[machine.name], pod.needs.room)
        return places, refusals

    def _give_back(self, pods: list[Pod], job: Placeholder, refusals: dict[str, str]) -> None:
        gang = job.namespace, job.gang
        self.memory.shunned[gang] = (self.memory.shunned.get(gang) or {}) | refusals
        why = next(iter(refusals.values()), "it has too few nodes")
        message = f"Slurm job {job.id} is given back, since {why}."
        for pod in pods:
            kube.tell(self.site.kube, pod, UNSUITABLE, message, NO_CLAIM, warns=True)
        self.slurm.end(job, End.CANCELLED)

    def _finish(self, pods: list[Pod], job: Placeholder, end: End) -> None:
        for pod in pods:
            message = f"Slurm job {job.id} no longer fits its gang, which will get another."
            kube.tell(self.site.kube, pod, "SunkGangWaiting", message, NO_CLAIM)
        # The script has a moment to take the signal. It may not, as when its worker hangs.
        since = self.memory.signalled.get(job.id)
        if since is None or time.monotonic() > since + 5:
            self.slurm.end(job, End.CANCELLED if since else end)
            self.memory.signalled[job.id] = time.monotonic()

    def _release(self, job: Placeholder) -> None:
        self._pin(job, job.workers, "rm -f")
        self.memory.released[job] = True

    def _pin(self, job: Placeholder, workers: Sequence[str], command: str) -> None:
        """While the file is there, epilog.sh keeps the worker from the next job."""

        def run(worker: str) -> None:
            shell = self.site.shell(self.workers.pod(worker), layout.WORKER)
            if (result := shell.run(f"{command} {layout.RUN}/pinned-{job.id}", 10)).code:
                raise Trouble(f"A file can't be changed in {worker}: {result.err.strip()[:200]}.")

        in_each(run, workers)


def _request_key(pods: Sequence[Pod], unsuitable: Mapping[str, str]) -> object:
    """The Pods of one Deployment share a refusal. One that compares a gang's Pods has their names."""
    needs = frozenset(pod.needs for pod in pods)
    return pods[0].namespace, len(pods), needs, frozenset(unsuitable), len(needs) > 1 and pods[0].gang


def _why_queued(job: str, reason: str) -> str:
    if reason in _IN_LINE:
        return f"Slurm job {job} waits for its turn and for free resources."
    return f"Slurm job {job} waits, for the reason: {reason[:300]}."
