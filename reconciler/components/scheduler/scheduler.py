"""One cluster's Pod scheduler. It runs beside the passes, which can be slow.

Each round looks at all the Pods and jobs, and hands each gang that needs something to a pool of threads. So
a worker that hangs delays only its own gang. Where Slurm or Kubernetes can't be read, nothing is done.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from reconciler.cluster.site import Site
from reconciler.components.scheduler import kube
from reconciler.components.scheduler.decide import Submit, Wait, decide, stranded_among
from reconciler.components.scheduler.hands import Action, Hands, cluster_of, slurm_of
from reconciler.components.scheduler.jobs import Placeholder, Queue
from reconciler.components.scheduler.machines import read_machine
from reconciler.components.scheduler.memory import Memory, Recent
from reconciler.components.scheduler.pods import Pod, read_pod
from reconciler.components.scheduler.policy import Policy
from reconciler.components.scheduler.workers import Workers, read_slurm_pod
from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.kube.errors import ApiError
from reconciler.kube.mirror import Mirror
from reconciler.kube.shells import Shells
from reconciler.render import labels
from reconciler.workloads import layout

log = logging.getLogger(__name__)
# A namespace, and a gang in it.
Key = tuple[str, str]
_THREADS = 8
# Of one namespace's, so that its turn ends and its Pods are read again.
_SUBMITS_AT_ONCE = 25
_IN_MOTION_SECONDS = 0.1
_AFTER_TROUBLE_SECONDS = 2


@dataclass
class _Gang:
    pods: list[Pod] = field(default_factory=list)
    jobs: list[Placeholder] = field(default_factory=list)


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
        self._memory, self._remembered_for = Memory(), orders
        self._stopped, self._stirred, self._has_jobs = (threading.Event() for _ in range(3))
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
        # What a thread is at work on, and what has just failed.
        self._busy: set[Key] = set()
        self._resting = Recent[Key, bool](_AFTER_TROUBLE_SECONDS)
        self._complaints = Recent[str, bool](300)
        self._pool = ThreadPoolExecutor(_THREADS, f"{site.name}-scheduler")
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
        for each in (self._stopped, self._stirred, self._has_jobs):
            each.set()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._stirred.clear()
            began = time.monotonic()
            try:
                rest = self._round()
            except Exception as cause:
                self._complain(cause)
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
                if slurm_of(self._here(), Workers(self._slurm_pods.now(), [])).hears_bell(5):
                    self._stirred.set()
            except Trouble:
                self._stopped.wait(_AFTER_TROUBLE_SECONDS)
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
        busy = set(self._busy)
        pods = [pod for pod in self._watched(orders.names) if _is_ours(pod, site)]
        workers = Workers(self._slurm_pods.now(), self._machines.now())
        queue = slurm_of(site, workers).queue()
        gangs = _gangs_of(pods, queue)
        hands = Hands(site, orders.policy, workers, queue.workers, self._memory)
        doubted = self._doubted(gangs, site, orders)
        work = {key: gang for key, gang in gangs.items() if key not in busy and key not in doubted}
        is_failing = self._hand_out(work, hands, busy)
        self._lift_drains(gangs, queue, hands, busy)

        jobs = [job for job in queue.jobs if not job.has_ended]
        if jobs or any(pod.is_waiting for pod in pods):
            self._has_jobs.set()
        elif not self._stopped.is_set():
            self._has_jobs.clear()
        has_work = (
            jobs or queue.lingering or busy or self._busy or any(pod.claim and pod.is_bound for pod in pods)
        )
        was_idle, self._idle_under = self.is_idle(orders), None if has_work else orders
        if not (has_work or was_idle) and orders.names != {orders.policy.name}:
            self._on_idle()
        return self._rest(jobs, bool(pods or queue.lingering), is_failing, orders.policy)

    def _rest(self, jobs: Sequence[Placeholder], has_pods: bool, is_failing: bool, policy: Policy) -> float:
        """Nothing rings when a prolog or an epilog ends. One that takes long is looked at less often."""
        moving = {(job.id, job.state) for job in jobs if not (job.state == "PENDING" or job.has_started)}
        now = time.monotonic()
        self._moving = {each: self._moving.get(each, now) for each in moving}
        waits = [max((now - since) / 4, _IN_MOTION_SECONDS) for since in self._moving.values()]
        waits += [_AFTER_TROUBLE_SECONDS] * is_failing
        return min([policy.poll if jobs or has_pods else policy.sweep, *waits])

    def _watched(self, names: Collection[str]) -> Iterator[Pod]:
        for name in self._pods.keys() - {*names}:
            self._pods.pop(name).stop()
        for name in names:
            if name not in self._pods:
                self._pods[name] = Mirror(
                    self._connect,
                    "/api/v1/pods",
                    read_pod,
                    self._stirred.set,
                    fields=f"spec.schedulerName={name}",
                )
            yield from self._pods[name].now()

    def _doubted(self, gangs: dict[Key, _Gang], site: Site, orders: Orders) -> set[Key]:
        """The sweep. A job whose Pods were never seen is ended only once Kubernetes is asked for them."""
        self._seen = {key for key, gang in gangs.items() if gang.pods or key in self._seen}
        unseen = {key for key, gang in gangs.items() if key not in self._seen and _is_unfinished(gang)}
        if unseen and not orders.policy.is_sweep_dry:
            found = (pod for pod in kube.pods_now(site.kube, orders.names) if _is_ours(pod, site))
            self._seen |= unseen - {(pod.namespace, pod.gang) for pod in found}
        for key in unseen:
            if (key in self._seen or orders.policy.is_sweep_dry) and not self._logged.get(key):
                self._logged[key] = True
                what = "is cancelled" if key in self._seen else "would be cancelled, but for dryRun"
                extra = {"event": "orphan-job", "fields": {"cluster": site.name}}
                log.info(
                    "%s: job %s has no Pod, and %s.", site.name, gangs[key].jobs[-1].id, what, extra=extra
                )
        return unseen - self._seen

    def _hand_out(self, gangs: dict[Key, _Gang], hands: Hands, busy: Collection[Key]) -> bool:
        """Returns whether any gang is to be tried again soon."""
        submits: dict[str, dict[Key, list[Action]]] = defaultdict(dict)
        is_failing = False
        for key, gang in gangs.items():
            if self._resting.get(key):
                is_failing = True
                continue
            try:
                actions, is_submit = _actions_for(key[0], gang, hands)
            except Trouble as trouble:
                self._failed(key, trouble)
                is_failing = True
                continue
            if actions and not is_submit:
                self._start({key: actions})
            elif actions and (key[0], "") not in busy and len(submits[key[0]]) < _SUBMITS_AT_ONCE:
                submits[key[0]][key] = actions
        # One thread for each namespace, so that its jobs are queued in the order of its Pods.
        for namespace, batch in submits.items():
            self._start({**batch, (namespace, ""): []})
        return is_failing

    def _lift_drains(
        self, gangs: dict[Key, _Gang], queue: Queue, hands: Hands, busy: Collection[Key]
    ) -> None:
        if not queue.lingering or ("", "") in busy or self._resting.get(("", "")):
            return
        staying = {
            pod.claim.worker
            for gang in gangs.values()
            for pod in stranded_among([pod for pod in gang.pods if pod.is_bound], gang.jobs)
            if pod.claim
        }
        if free := sorted(queue.lingering - staying):
            self._start({("", ""): [partial(hands.lift_drain, name) for name in free]})

    def _start(self, work: dict[Key, list[Action]]) -> None:
        self._busy |= work.keys()
        # The pool refuses once it is stopped.
        with suppress(RuntimeError):
            self._pool.submit(self._work, work)

    def _work(self, work: dict[Key, list[Action]]) -> None:
        for key, actions in work.items():
            try:
                for action in actions:
                    if not self._stopped.is_set():
                        action()
            except Exception as cause:
                self._failed(key, cause)
            self._busy.discard(key)
            self._stirred.set()

    def _failed(self, key: Key, cause: Exception) -> None:
        """A Pod that has changed since it was read is no fault, and the watch is about to show it."""
        if isinstance(cause, ApiError) and (cause.is_conflict or cause.is_missing):
            self._stopped.wait(_IN_MOTION_SECONDS)
        else:
            self._resting[key] = True
            self._complain(cause)

    def _complain(self, cause: Exception) -> None:
        if not (self._complaints.get(str(cause)) or self._stopped.is_set()):
            self._complaints[str(cause)] = True
            bug = None if isinstance(cause, Trouble) else cause
            extra = {"event": "scheduler-failed", "fields": {"cluster": self._site.name}}
            log.warning(
                "The Pod scheduler of %s has to wait: %s", self._site.name, cause, exc_info=bug, extra=extra
            )


def _is_ours(pod: Pod, site: Site) -> bool:
    """Another Slurm cluster may answer to the same name."""
    return pod.claim is None or pod.claim.cluster == cluster_of(site)


def _is_unfinished(gang: _Gang) -> bool:
    return not all(job.has_ended for job in gang.jobs)


def _gangs_of(pods: list[Pod], queue: Queue) -> dict[Key, _Gang]:
    """The oldest comes first."""
    gangs: dict[Key, _Gang] = defaultdict(_Gang)
    for pod in sorted(pods, key=lambda pod: pod.created):
        gangs[pod.namespace, pod.gang].pods.append(pod)
    for job in queue.jobs:
        gangs[job.namespace, job.gang].jobs.append(job)
    return gangs


def _actions_for(namespace: str, gang: _Gang, hands: Hands) -> tuple[list[Action], bool]:
    """And whether they submit a job."""
    is_welcome = any(hands.policy.takes(pod.scheduler, namespace) for pod in gang.pods)
    if not (is_welcome or _is_unfinished(gang) or any(pod.claim for pod in gang.pods)):
        return [], False
    moves = decide(gang.pods, gang.jobs, hands.policy.users_of(namespace), partial(hands.size_of, gang.pods))
    moves = [each for each in moves if is_welcome or not isinstance(each, Submit | Wait)]
    return [each for move in moves for each in hands.actions(move)], any(
        isinstance(each, Submit) for each in moves
    )
