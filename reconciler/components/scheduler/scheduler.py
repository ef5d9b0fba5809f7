"""One cluster's Pod scheduler. It runs beside the passes, which can be slow.

Each round looks at all the Pods and jobs, and hands each gang that needs something to the crew. Where Slurm
or Kubernetes can't be read, nothing is done.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from reconciler.cluster.site import Site
from reconciler.components.scheduler import kube
from reconciler.components.scheduler.crew import AFTER_TROUBLE_SECONDS, Crew, Lane
from reconciler.components.scheduler.decide import stranded_among
from reconciler.components.scheduler.gangs import Gang, Key, gangs_of, work_for
from reconciler.components.scheduler.jobs import Placeholder, Queue
from reconciler.components.scheduler.machines import read_machine
from reconciler.components.scheduler.memory import Memory, Recent
from reconciler.components.scheduler.pods import Pod, read_pod
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.rooms import Rooms
from reconciler.components.scheduler.round import Action, Round, cluster_of, slurm_of
from reconciler.components.scheduler.workers import Workers, read_slurm_pod
from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.mirror import Mirror
from reconciler.kube.shells import Shells
from reconciler.render import labels
from reconciler.workloads import layout

log = logging.getLogger(__name__)
# Of one namespace's, so that its turn ends and its Pods are read again.
_SUBMITS_AT_ONCE = 25
_IN_MOTION_SECONDS = 0.1
# Beside gangs and namespaces, the crew can be busy with this. No namespace has such a name.
_CHORES = "The chores"


@dataclass(frozen=True)
class Orders:
    policy: Policy
    # Its own name, and those that it has had and that Pods with jobs may still have.
    names: frozenset[str]
    release: str


class PodScheduler:
    def __init__(
        self, site: Site, connect: Callable[[], Kube], orders: Orders, on_idle: Callable[[], None]
    ) -> None:
        """`on_idle` is called when a former name may be forgotten."""
        self._site = replace(site, shells=Shells())
        self._connect, self._orders, self._on_idle = connect, orders, on_idle
        self._idle_under: Orders | None = None
        self._memory, self._remembered_for, self._rooms = Memory(), orders, Rooms()
        self._stopped, self._stirred, self._has_jobs = (threading.Event() for _ in range(3))
        self._crew = Crew(site.name, self._stirred.set)
        self._pods: dict[str, Mirror[Pod]] = {}
        parts = f"{labels.CLUSTER}={site.name},{labels.NAME} in ({layout.CONTROLLER},{layout.WORKER})"
        path = f"/api/v1/namespaces/{site.namespace}/pods"
        self._slurm_pods = Mirror(connect, path, read_slurm_pod, self._stirred.set, labels=parts)
        self._machines = Mirror(connect, "/api/v1/nodes", read_machine, self._stirred.set)
        # The gangs whose Pods the watch has shown. Any other's job may be newer than the watch's picture.
        self._seen: set[Key] = set()
        self._logged = Recent[Key, bool](3600)
        # Since when each job has been on its way to or from its nodes.
        self._moving: dict[tuple[str, str], float] = {}
        for run in (self._run, self._listen):
            threading.Thread(target=run, name=f"{site.name}-scheduler{run.__name__}", daemon=True).start()

    def follow(self, orders: Orders) -> None:
        if orders != self._orders:
            self._orders = orders
            self._stirred.set()

    def is_idle(self, orders: Orders) -> bool:
        """Whether it has seen, under these orders, that no Pod has a job and no job a Pod."""
        return self._idle_under == orders

    def stop(self) -> None:
        self._crew.stop()
        for each in (self._stopped, self._stirred, self._has_jobs):
            each.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._stirred.clear()
            began = time.monotonic()
            try:
                rest = self._round()
            except Exception as cause:
                self._crew.complain(cause)
                rest = 1
            # However many events come, it takes no more than half of a CPU or of slurmctld's time.
            self._stopped.wait(min(time.monotonic() - began, 1))
            self._stirred.wait(rest)
        self._slurm_pods.stop()
        self._machines.stop()
        for mirror in self._pods.values():
            mirror.stop()
        self._site.shells.close()

    def _listen(self) -> None:
        """Slurm says when a placeholder starts or ends, so the queue need not be read all the time."""
        while self._has_jobs.wait() and not self._stopped.is_set():
            try:
                if slurm_of(self._here(), Workers(self._slurm_pods.now(), [], self._rooms)).hears_bell(5):
                    self._stirred.set()
            except Trouble:
                self._stopped.wait(AFTER_TROUBLE_SECONDS)
        self._site.shells.close()

    def _here(self) -> Site:
        """Its credentials may have been renewed."""
        return replace(self._site, kube=self._connect())

    def _round(self) -> float:
        """Returns how long the next may wait."""
        orders, site = self._orders, self._here()
        if orders != self._remembered_for:
            self._memory, self._remembered_for = Memory(), orders
        # Before the look: what a thread does during it may be missing from it.
        busy = self._crew.busy.copy()
        pods = [*self._watched(orders.names)]
        workers = Workers(self._slurm_pods.now(), self._machines.now(), self._rooms)
        workers.note_machines()
        queue = slurm_of(site, workers).queue()
        gangs = gangs_of(pods, queue.jobs, cluster_of(site))
        now = Round(site, orders.policy, workers, queue.workers, self._memory)
        doubted = self._sweep(now, gangs, orders.names)
        self._hand_out(now, {key: gang for key, gang in gangs.items() if key not in doubted}, busy)
        pods = [pod for gang in gangs.values() for pod in gang.pods]
        if not (is_awaited := any(pod.is_waiting for pod in pods)):
            self._rooms.forget_full()
        if (
            _CHORES not in busy
            and not self._crew.resting.get(_CHORES)
            and (chores := _chores(now, gangs, queue))
        ):
            self._crew.start(Lane.TELLING, {_CHORES: chores})

        jobs = [job for job in queue.jobs if not job.has_ended]
        if jobs or is_awaited:
            self._has_jobs.set()
        elif not self._stopped.is_set():
            self._has_jobs.clear()
        has_work = (
            jobs
            or queue.lingering
            or busy
            or self._crew.busy
            or any(pod.claim and pod.is_bound for pod in pods)
        )
        was_idle, self._idle_under = self.is_idle(orders), None if has_work else orders
        if not (has_work or was_idle) and orders.names != {orders.policy.name}:
            self._on_idle()
        waits = [
            orders.policy.poll if jobs or pods or queue.lingering else orders.policy.sweep,
            *self._hurry(jobs),
        ]
        return min(waits + [AFTER_TROUBLE_SECONDS] * any(map(self._crew.resting.get, gangs)))

    def _hurry(self, jobs: Sequence[Placeholder]) -> list[float]:
        """Nothing rings when a prolog or an epilog ends. One that takes long is looked at less often."""
        moving = {(job.id, job.state) for job in jobs if not (job.state == "PENDING" or job.has_started)}
        at = time.monotonic()
        self._moving = {each: self._moving.get(each, at) for each in moving}
        return [max((at - since) / 4, _IN_MOTION_SECONDS) for since in self._moving.values()]

    def _watched(self, names: Collection[str]) -> Iterator[Pod]:
        for name in self._pods.keys() - {*names}:
            self._pods.pop(name).stop()
        for name in names:
            if name not in self._pods:
                fields = f"spec.schedulerName={name}"
                self._pods[name] = Mirror(
                    self._connect, "/api/v1/pods", read_pod, self._stirred.set, fields=fields
                )
            yield from self._pods[name].now()

    def _sweep(self, now: Round, gangs: dict[Key, Gang], names: Collection[str]) -> set[Key]:
        """A job whose Pods were never seen may end once Kubernetes is asked for them. Returns the others."""
        site, is_dry = now.site, now.policy.is_sweep_dry
        self._seen = {key for key, gang in gangs.items() if gang.pods or key in self._seen}
        unseen = {key for key, gang in gangs.items() if key not in self._seen and gang.has_a_job}
        if unseen and not is_dry:
            jobs = [job for key in unseen for job in gangs[key].jobs]
            found = gangs_of(kube.pods_now(site.kube, names), jobs, cluster_of(site))
            self._seen |= {key for key in unseen if not found[key].pods}
        for key in unseen:
            if (key in self._seen or is_dry) and not self._logged.get(key):
                self._logged[key] = True
                what = "would be cancelled, but for dryRun" if is_dry else "is cancelled"
                extra = {"event": "orphan-job", "fields": {"cluster": site.name}}
                log.log(
                    logging.INFO,
                    "%s: job %s has no Pod, and %s.",
                    site.name,
                    gangs[key].jobs[-1].id,
                    what,
                    extra=extra,
                )
        return unseen - self._seen

    def _hand_out(self, now: Round, gangs: dict[Key, Gang], busy: Collection[Hashable]) -> None:
        submits: dict[str, dict[Hashable, list[Action]]] = defaultdict(dict)
        for key, gang in gangs.items():
            if key in busy or self._crew.resting.get(key):
                continue
            try:
                lane, actions = work_for(now, namespace := key[0], gang)
            except Exception as cause:
                self._crew.fail(key, cause)
                continue
            if actions and lane is not Lane.SUBMITTING:
                self._crew.start(lane, {key: actions})
            elif actions and namespace not in busy and len(submits[namespace]) < _SUBMITS_AT_ONCE:
                submits[namespace][key] = actions
        # One thread for each namespace, so that its jobs are queued in the order of its Pods.
        for namespace, batch in submits.items():
            self._crew.start(Lane.SUBMITTING, {**batch, namespace: []})


def _chores(now: Round, gangs: dict[Key, Gang], queue: Queue) -> list[Action]:
    """Lifting the epilog's drains, and seeing whether full Nodes still are."""
    staying = {
        pod.claim.worker
        for gang in (gangs.values() if queue.lingering else ())
        for pod in stranded_among([pod for pod in gang.pods if pod.is_bound], gang.jobs)
        if pod.claim
    }

    def lift(worker: str) -> None:
        now.slurm.lift_drain(worker)

    rooms, taken_on = now.workers.rooms, partial(kube.taken_on, now.site.kube)
    return [
        *(partial(lift, worker) for worker in sorted(queue.lingering - staying)),
        *(partial(rooms.recount, node, taken_on) for node in rooms.older_than(now.policy.poll)),
    ]
