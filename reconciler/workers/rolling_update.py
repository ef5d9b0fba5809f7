"""Bringing the worker pods to their templates and counts: drain first, and never delete a busy pod."""

import math
import time
from dataclasses import dataclass, field

from reconciler.cluster.stops import Failure, Waiting, drift
from reconciler.findings import Finding, Origin, counted, error, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.slurm import power
from reconciler.slurm.node import Node
from reconciler.workers import registration, stragglers
from reconciler.workers.pool import Pool, Worker, our_reason
from reconciler.workloads import layout
from reconciler.workloads.stateful_sets import START_SECONDS, is_outdated, replace_pod, template_of

UPDATE, SCALE_DOWN, CORDON = "update", "scale down", "Kubernetes node cordoned"
FILES = "waiting for its files"
# By then a slurmd that is running has had many chances to register.
_UNREGISTERED_SECONDS = 15


@dataclass
class RollingUpdate:
    """One step of one node set's way to `wanted`."""

    pool: Pool
    wanted: Object
    conf: str
    max_unavailable: str
    cordoned: set[str]
    # The workers to which the files could not be delivered, or which have not loaded them.
    lack_files: set[str]
    # The set as it was in the last revision that worked.
    good: Object | None
    # False if workers that were added by hand are to be reported and left.
    may_shrink: bool
    at: Origin
    is_autoscaled: bool = False
    waits: list[Waiting] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @property
    def replicas(self) -> int:
        return int(self.wanted["spec"]["replicas"])

    @property
    def names(self) -> set[str]:
        return {f"{self.wanted['metadata']['name']}-{ordinal}" for ordinal in range(self.replicas)}

    def is_new(self, name: str) -> bool:
        """Whether the revision adds or changes that pod. If not, a fault of the pod is not the revision's."""
        if self.good is None or template_of(self.good) != template_of(self.wanted):
            return True
        return int(name.rpartition("-")[2]) >= int(self.good["spec"]["replicas"])

    @property
    def awake(self) -> set[str]:
        """The others are the scaler's, which starts each on the template that it then finds."""
        if not self.is_autoscaled:
            return self.names
        nodes, with_pods = self.pool.nodes, {each.name for each in self.pool.workers}
        return {
            name
            for name in self.names & (nodes.keys() | with_pods)
            if not (power.is_resting(node := nodes.get(name)) or self.pool.is_arriving(name))
            if not (node and {"POWER_DOWN", "IDLE"} <= node.states and name not in with_pods)
        }

    @property
    def can_wake(self) -> bool:
        """Whether a job could have a worker that is asleep."""
        nodes = (self.pool.nodes.get(name) for name in self.names - self.awake)
        return any(node is None or not power.is_given_up(node) for node in nodes)

    def members(self) -> list[Worker]:
        awake = self.awake
        return [each for each in self.pool.workers if each.name in awake]

    def step(self) -> None:
        ref = Ref.of(self.wanted)
        surplus = _surplus(self.pool, ref, self.replicas)
        # A drain of ours is the end of a rollback, which goes on.
        if surplus and not self.may_shrink and all(each.our_reason != SCALE_DOWN for each in surplus):
            self.warnings.append(drift(self.at, f"{ref} has more than {counted(self.replicas, 'worker')}."))
        else:
            self.waits += shrink(self.pool, ref, self.replicas)
        current = [each for each in self.members() if not is_outdated(each.pod, self.wanted)]
        for worker in current:
            self._tend(worker)
        self._replace([each for each in self.members() if is_outdated(each.pod, self.wanted)])
        for name in sorted(self.awake - {each.name for each in self.members()}):
            self._not_ready(self.pool.site.causes.of_absent_pod(name), name)

    def _replace(self, outdated: list[Worker]) -> None:
        limit = self.max_unavailable
        budget = math.floor(self.replicas * int(limit[:-1]) / 100) if limit.endswith("%") else int(limit)
        nodes = self.pool.nodes
        # Their machines are gone, and may be for days.
        gone = {each.name for each in outdated if pods.is_overdue(each.pod) and self._is_machine_off(each)}
        out = [name for name in self.names - gone if name in nodes and our_reason(nodes[name]) == UPDATE]
        out += [each.name for each in self.members() if each.is_running and each.node is None]
        serving = [each for each in outdated if each.is_running and each.node and not each.is_closed]
        serving.sort(key=lambda each: (each.is_working, -each.ordinal))
        may_roll = self.pool.site.may_roll()
        next_up = serving[: max(max(budget, 1) - len(out), 0)] if may_roll else []
        # A pod that is sick or not running serves nobody, so it need not wait for room in the budget.
        idle = [
            each for each in outdated if not each.is_running or (each.node and each.node.may_undrain_itself)
        ]
        self.pool.drain([*next_up, *idle], UPDATE)
        for worker in outdated:
            if worker.name in gone:
                self._unwell(f"{worker.name} can't be replaced until its Kubernetes node answers")
            elif pods.is_leaving(worker.pod):
                self.waits.append(Waiting(pods.describe_wait(worker.pod)))
            elif self.pool.is_empty(worker):
                replace_pod(self.pool.site, worker.pod, self.wanted)
                self.waits.append(Waiting(f"{worker.name} to be replaced"))
            elif self.pool.now(worker.pod).is_closed or worker.node is None:
                self.waits.append(self.pool.await_drain(worker))
        if serving and not may_roll:
            self.waits.append(paused(Ref.of(self.wanted), len(serving)))
        elif queued := serving[len(next_up) :]:
            self.waits.append(
                Waiting(f"{counted(len(queued), 'more worker')} to be replaced", left=len(queued))
            )
        elif len(outdated) > len(gone) and not self.waits:
            self.waits.append(Waiting(f"{counted(len(outdated), 'worker')} to be replaced"))

    def _is_machine_off(self, worker: Worker) -> bool:
        """On one that answers, a pod that won't stop may be a sign that the others won't either."""
        found = self.pool.site.kube.list(
            "v1", "Node", fields=f"metadata.name={worker.pod['spec'].get('nodeName')}"
        )
        return not any(map(pods.is_ready, found))

    def _tend(self, worker: Worker) -> None:
        pool = self.pool
        is_cordoned = worker.pod["spec"].get("nodeName") in self.cordoned
        if is_cordoned:
            pool.drain([worker], CORDON)
        self._set_evictable(worker, is_cordoned and pool.is_empty(worker))
        if worker.is_running and stragglers.is_behind(worker.pod):
            self._leave_behind(worker)
        elif not worker.is_registered:
            self._await(worker)
        elif is_cordoned:
            return
        elif registration.has_old_definition(worker, self.conf) and self._redefine(worker):
            is_known = worker.name in pool.nodes
            self.waits.append(pool.await_drain(worker) if is_known else Waiting(f"{worker.name} to register"))
        elif worker.node and "INVALID_REG" in worker.node.states:
            self._broken(worker, f"Slurm refuses {worker.name} as it is defined: {worker.node.reason}")
        elif worker.name in self.lack_files:
            self._leave_behind(worker)
        else:
            pool.resume([worker])
            self.waits += before_a_pause(pool, worker)

    def _leave_behind(self, worker: Worker) -> None:
        self.pool.drain([worker], FILES)
        message = f"{worker.name} has not taken up the present files, and gets no new job until it has."
        fix = "See whether its slurmd hangs. It catches up by itself once it answers."
        self.warnings.append(warning("worker-behind", self.at, message, fix))

    def _redefine(self, worker: Worker) -> bool:
        """False where deleting the node would lose an admin's drain, a queued job or a reservation."""
        if worker.is_closed and not worker.our_reason and not (worker.node and worker.node.is_refused):
            return False
        self.pool.drain([worker], UPDATE)
        if not self.pool.is_empty(worker):
            return worker.is_working and self.is_new(worker.name)
        if not self.pool.forget(worker.name):
            message = f"{worker.name} keeps its old definition while a queued job or a reservation names it."
            self.warnings.append(
                warning("node-definition-kept", self.at, message, "It is renewed afterwards.")
            )
            return False
        registration.register_again(self.pool.site, worker)
        return True

    def _await(self, worker: Worker) -> None:
        since = pods.started_at(worker.pod, layout.WORKER)
        waited = time.time() - since if since else 0
        # Slurm asks nothing of a node that was asleep as autoscaling was turned off.
        if (worker.node is None or "POWERED_DOWN" in worker.node.states) and waited > _UNREGISTERED_SECONDS:
            registration.register_again(self.pool.site, worker)
        if why := pods.breakdown(worker.pod):
            self._broken(worker, f"{worker.name} can't start: {' '.join(why.split())}")
        elif waited > START_SECONDS and worker.node is None:
            self._broken(worker, f"{worker.name} is running, but has not registered with slurmctld")
        else:
            self._not_ready(str(self.pool.await_start(worker)), worker.name)

    def _not_ready(self, what: str, name: str) -> None:
        node = self.pool.nodes.get(name)
        if self.is_new(name) or (node and (our_reason(node) == UPDATE or self._is_refused_as_it_was(node))):
            self.waits.append(Waiting(what))
        else:
            self._unwell(f"Waiting for {what}")

    def _is_refused_as_it_was(self, node: Node) -> bool:
        """As a commit that is being rolled back has left it. A new definition ends that drain."""
        # A worker with GPUs works its CPUs out from its machine, and only its pod can tell the result.
        has_own_cpus = "gpu:" in self.conf and "CoreSpecCount" in node.fields
        return node.is_refused and registration.is_defined_otherwise(
            node, self.conf, but_for_cpus=has_own_cpus
        )

    def _broken(self, worker: Worker, message: str) -> None:
        if self.is_new(worker.name):
            raise Failure(
                error("worker-down", self.at, f"{message}.", "Correct the node set, and push again.")
            )
        self._unwell(message)

    def _unwell(self, message: str) -> None:
        fix = f"See `kubectl -n {self.pool.site.namespace} describe pod` for that pod, and its log."
        self.warnings.append(warning("worker-unavailable", self.at, f"{message}.", fix))

    def _set_evictable(self, worker: Worker, evictable: bool) -> None:
        if evictable != (layout.EVICTABLE in worker.pod["metadata"]["labels"]):
            labels = {layout.EVICTABLE: "true" if evictable else None}
            self.pool.site.kube.patch(Ref.of(worker.pod), {"metadata": {"labels": labels}})


def before_a_pause(pool: Pool, resumed: Worker) -> list[Waiting]:
    """Slurm shows a node as not responding just after its drain is lifted, so the roll is not at rest yet."""
    is_due = resumed.our_reason == UPDATE and not pool.site.may_roll()
    return [Waiting(f"{resumed.name} to answer")] if is_due else []


def paused(workers: Ref, left: int) -> Waiting:
    return Waiting(f"{counted(left, 'more worker')} of {workers.name} must be replaced", for_window=True)


def _surplus(pool: Pool, stateful_set: Ref, replicas: int) -> list[Worker]:
    every = (*pool.workers, *pool.sleepers)
    ours = [each for each in every if each.name.rpartition("-")[0] == stateful_set.name]
    return [each for each in ours if each.ordinal >= replicas]


def shrink(pool: Pool, stateful_set: Ref, replicas: int) -> list[Waiting]:
    """Drain the pods past `replicas`, and lower the count past the empty ones. Returns what is awaited."""
    surplus = _surplus(pool, stateful_set, replicas)
    if not surplus:
        return []
    pool.drain(surplus, SCALE_DOWN)
    busy = [each for each in surplus if not pool.is_empty(each)]
    live = pool.site.kube.get(stateful_set)
    needed = max([replicas, *(each.ordinal + 1 for each in busy)])
    if live and needed < live["spec"]["replicas"]:
        pool.site.kube.patch(stateful_set, {"spec": {"replicas": needed}})
    return [pool.await_drain(each) for each in busy] or [
        Waiting(f"{surplus[0].name} to stop", left=len(surplus))
    ]
