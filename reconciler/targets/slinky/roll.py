"""Bringing a NodeSet's pods to its template and its count: drain first, and never delete a busy pod."""

import json
import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from reconciler.cluster.stops import Failure, Waiting, drift
from reconciler.findings import Finding, Origin, counted, error, first_few, warning
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.targets.slinky import nodes
from reconciler.targets.slinky.resources import (
    autoscaler_of,
    is_per_machine,
    is_seen,
    last_applied,
    strategy_of,
)
from reconciler.workers.pool import Pool, Worker
from reconciler.workers.rolling_update import SCALE_DOWN, UPDATE, before_a_pause, paused
from reconciler.workloads.delivery import annotate, in_each

# On the NodeSet: the workers that served, and whose pods have been deleted since. By the name of each node,
# whether its record was deleted too, and the state and the reason with which an admin had closed it.
_AWAY = "slurmcd.io/away"
# The operator shrinks a set by the unready pods first, and then by the cheapest.
_COST, _CHEAPEST = "nodeset.slinky.slurm.net/pod-deletion-cost", str(-(2**31))
_REVISIONS = ("controller.kubernetes.io/hash", "controller-revision-hash")


@dataclass
class Roll:
    """One step of one NodeSet's way to `wanted`."""

    pool: Pool
    wanted: Object
    live: Object
    members: list[Object]
    # Since the last revision that worked: whether its pods are others or more, and its nodes defined anew.
    is_changed: bool
    is_grown: bool
    is_redefined: bool
    # False where drift is only reported.
    may_shrink: bool
    at: Origin
    waits: list[Waiting] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)

    @property
    def ref(self) -> Ref:
        return Ref.of(self.wanted)

    @property
    def workers(self) -> list[Worker]:
        return [self.pool.now(pod) for pod in self.members if not pods.is_leaving(pod)]

    @property
    def count(self) -> int:
        """How many pods the operator keeps."""
        if is_per_machine(self.live):
            return int(self.live.get("status", {}).get("desired", 0))
        return int(self.live["spec"].get("replicas", 1))

    @property
    def has_all_it_will(self) -> bool:
        """If not, the nodes that have no pod may get one, and jobs may be queued for them."""
        is_counted = "replicas" in self.wanted["spec"] and not autoscaler_of(self.live)
        return is_counted and not is_per_machine(self.live) and len(self.workers) >= self.count

    @cached_property
    def away(self) -> dict[str, Object]:
        return dict(json.loads(pods.annotation(self.live, _AWAY) or "{}"))

    def step(self) -> None:
        if not is_seen(self.live):
            self._not_ready(f"the operator to see {self.ref}", is_new=True)
            return
        for name, closure in ((name, each["closed"]) for name, each in self.away.items() if each["closed"]):
            nodes.close_again(self.pool, name, *closure)
        going = self._shrink()
        staying = [each for each in self.workers if each.name not in going]
        nodes.bring_back(self.pool, staying)
        current = [each for each in staying if self._is_current(each.pod)]
        if unnoted := [each.pod for each in current if not nodes.is_noted(each.pod)]:
            in_each(lambda pod: nodes.note_definition(self.pool, pod), unnoted)
        stale = [each for each in current if not self._tend(self.pool.now(each.pod))]
        outdated = [each for each in staying if not self._is_current(each.pod)]
        self._replace([*self._ours_to_replace(outdated), *stale])
        self._await_the_operator()
        self._save()

    def _is_current(self, pod: Object) -> bool:
        revision = next(filter(None, map(pod["metadata"]["labels"].get, _REVISIONS)), "")
        return bool(revision.endswith(self.live["status"].get("nodeSetHash") or "?"))

    def _is_new(self, worker: Worker) -> bool:
        """If not, a fault of the pod is not the revision's."""
        return (
            self.is_changed or worker.name in self.away or (self.is_grown and not nodes.is_noted(worker.pod))
        )

    def _tend(self, worker: Worker) -> bool:
        """False if its node has to be defined anew."""
        name, is_new, node = worker.name, self._is_new(worker), worker.node
        if why := pods.breakdown(worker.pod):
            self._broken(f"{name} can't start: {' '.join(why.split())}", is_new=is_new)
        elif not (worker.is_registered and node):
            # A machine for one more may take days to come.
            is_awaited = name in self.away or (is_new and not pods.unschedulable(worker.pod))
            self._not_ready(str(self.pool.await_start(worker)), is_new=is_awaited)
        elif nodes.has_old_definition(worker) and not self.away.get(name, {}).get("fresh"):
            if (is_new or self.is_grown) and not nodes.closure_of(node) and not self.pool.is_named(name):
                return False
            message = f"Slurm keeps an earlier definition of {name}."
            fix = (
                "Once no job, reservation or drain needs the node, "
                "remove it with `scontrol delete NodeName=NAME`."
            )
            self.warnings.append(warning("node-definition-kept", self.at, message, fix))
            self._is_back(worker)
        elif node.is_refused:
            self._broken(f"Slurm refuses {name} as it is defined: {node.bare_reason}", is_new=is_new)
        else:
            self._is_back(worker)
        return True

    def _is_back(self, worker: Worker) -> None:
        if self.away.pop(worker.name, {}).get("fresh"):
            nodes.accept_definition(self.pool, worker.pod)
        self.pool.resume([worker])
        self.waits += before_a_pause(self.pool, worker)

    def _ours_to_replace(self, outdated: list[Worker]) -> list[Worker]:
        strategy = strategy_of(self.wanted)
        if strategy == "RollingUpdate" and strategy_of(self.live) == "OnDelete" and self.may_shrink:
            # The next pass hands the strategy back, unless a pod's machine is off.
            if not any(map(pods.is_overdue, self.members)) and (self.pool.site.may_roll() or not outdated):
                self.waits.append(Waiting(f"{self.ref.name} to roll", left=len(outdated)))
            return outdated
        if outdated:
            names = first_few([each.name for each in outdated], 5)
            who = {"OnDelete": "when you delete them", "ScheduledUpdate": "in its window"}.get(
                strategy, "now"
            )
            message = f"{names} have older pods, which the operator replaces {who}."
            fix = (
                "Nothing, if that is meant. With RollingUpdate, slurmcd replaces those that a commit changes."
            )
            self.warnings.append(warning("workers-not-rolled", self.at, message, fix))
        return []

    def _replace(self, outdated: list[Worker]) -> None:
        # While there are too many, the operator would count a pod that is leaving, and remove another too.
        if len(self.members) > self.count or not outdated:
            return
        out = self.away.keys() | {each.name for each in outdated if each.our_reason == UPDATE}
        serving = [each for each in outdated if each.is_running and each.node and not each.is_closed]
        serving.sort(key=lambda each: (each.name not in out, each.is_working, -_ordinal(each)))
        room = max(self._budget() - len(out - {each.name for each in serving}), 0)
        room *= self.pool.site.may_roll()
        # A pod that is not running serves nobody, so it costs nothing from the budget.
        self.pool.drain([*serving[:room], *(each for each in outdated if not each.is_running)], UPDATE)
        empty = [self.pool.now(each.pod) for each in outdated if self.pool.is_empty(each)]
        closures = {each.name: nodes.closure_of(each.node) for each in empty if each.is_running and each.node}
        for name, closure in closures.items():
            self.away[name] = {"closed": self.away.get(name, {}).get("closed") or closure, "fresh": False}
        self._save()
        for worker in empty:
            is_other = (
                self.is_redefined or self._is_current(worker.pod) or (worker.node and worker.node.is_refused)
            )
            is_free = worker.node and not nodes.closure_of(worker.node)
            if is_other and is_free and self.pool.forget(worker.name) and worker.name in self.away:
                self.away[worker.name]["fresh"] = True
            self.pool.site.kube.delete(Ref.of(worker.pod), uid=worker.pod["metadata"]["uid"])
        closed = [each for each in map(self.pool.now, (each.pod for each in outdated)) if each.is_closed]
        self.waits += [self.pool.await_drain(each) for each in closed if not self.pool.is_empty(each)]
        if len(serving) == len(outdated) and not self.pool.site.may_roll():
            self.waits.append(paused(self.ref, len(serving)))
        else:
            self.waits.append(
                Waiting(f"{counted(len(outdated), 'worker')} to be replaced", left=len(outdated))
            )

    def _budget(self) -> int:
        strategy = self.wanted["spec"].get("updateStrategy") or {}
        limit = re.fullmatch(
            r"(\d+)(%?)", str((strategy.get("rollingUpdate") or {}).get("maxUnavailable", "25%"))
        )
        if limit is None:
            return 1
        return max(math.ceil(self.count * int(limit[1]) / 100) if limit[2] else int(limit[1]), 1)

    def _shrink(self) -> set[str]:
        """Returns the names of the workers that are to go."""
        wanted, scaler = self.wanted["spec"].get("replicas"), autoscaler_of(self.live)
        if wanted is not None and scaler:
            message = f"The replicas of {self.ref} are left to {scaler}, which has scaled it."
            fix = "Remove replicas from the values, or take it back with one `kubectl scale`."
            self.warnings.append(warning("replicas-left-to-autoscaler", self.at, message, fix))
        is_ours = wanted is not None and not scaler and not is_per_machine(self.live)
        if is_ours and wanted < self.count and not self.may_shrink:
            self.warnings.append(drift(self.at, f"{self.ref} has more than {counted(wanted, 'worker')}."))
            is_ours = False
        order, going = self.workers, []
        if is_ours and wanted < len(order):
            busy = {name for job in self.pool.jobs for name in job.nodes}
            order.sort(key=lambda each: self._order_of_going(each, is_busy=each.name in busy))
            going = order[: len(order) - wanted]
        for worker in order[len(going) :]:
            self.pool.resume([worker] * (worker.our_reason == SCALE_DOWN))
            if _is_marked(worker):
                self.pool.site.kube.patch(Ref.of(worker.pod), {"metadata": {"annotations": {_COST: None}}})
        if is_ours and wanted < self.count:
            self._lower(going, wanted)
        return {each.name for each in going}

    def _order_of_going(self, worker: Worker, *, is_busy: bool) -> tuple[object, ...]:
        is_chosen = _is_marked(worker) or worker.our_reason == SCALE_DOWN
        return (
            pods.is_ready(worker.pod),
            not is_chosen,
            is_busy,
            self._is_current(worker.pod),
            -_ordinal(worker),
        )

    def _lower(self, going: list[Worker], wanted: int) -> None:
        self.pool.drain(going, SCALE_DOWN)
        empty = {each.name for each in going if self.pool.is_empty(each)}
        # Marked in one pass and counted in the next, so that the operator has seen the mark by then.
        going.sort(key=lambda each: (pods.is_ready(each.pod), not _is_marked(each)))
        ready = list(takewhile(lambda each: each.name in empty and _is_marked(each), going))
        for worker in (each for each in going if each.name in empty and not _is_marked(each)):
            annotate(self.pool.site, worker.pod, {_COST: _CHEAPEST})
        replicas = max(len(self.workers) - len(ready), wanted)
        # The operator would count a pod that is leaving. One whose machine is off is unready, and goes first.
        is_still = all(
            pods.is_overdue(pod) and not pods.is_ready(pod) for pod in filter(pods.is_leaving, self.members)
        )
        if replicas < self.count and is_still:
            self.live = self.pool.site.kube.patch(self.ref, {"spec": {"replicas": replicas}})
        self.waits += [self.pool.await_drain(each) for each in going if each.name not in empty]
        self.waits.append(Waiting(f"{self.ref.name} to shrink to {wanted}", left=len(going)))

    def _await_the_operator(self) -> None:
        is_new = self.is_changed or self.is_grown or bool(self.away)
        for pod in filter(pods.is_leaving, self.members):
            is_ours = is_new or pods.annotation(pod, _COST) == _CHEAPEST
            self._not_ready(pods.describe_wait(pod), is_new=is_ours and not pods.is_overdue(pod))
        lacking = self.count - len(self.members)
        if lacking > 0 and (why := self.pool.site.causes.invalid_pod(self.live, last_applied(self.live))):
            self._broken(f"Kubernetes refuses the pods of {self.ref.name}: {why}", is_new=is_new)
        elif lacking > 0:
            self._not_ready(
                f"the operator to make {counted(lacking, 'pod')} of {self.ref.name}", is_new=is_new
            )
        elif lacking < 0 and any(map(_is_marked, self.workers)):
            self.waits.append(
                Waiting(f"the operator to remove {counted(-lacking, 'pod')} of {self.ref.name}")
            )
        elif len(self.workers) == len(self.members):
            for name in self.away.keys() - {each.name for each in self.workers}:
                del self.away[name]

    def _save(self) -> None:
        text = json.dumps(self.away, sort_keys=True) if self.away else ""
        if text != pods.annotation(self.live, _AWAY):
            self.live = self.pool.site.kube.patch(
                self.ref, {"metadata": {"annotations": {_AWAY: text or None}}}
            )

    def _not_ready(self, what: str, *, is_new: bool) -> None:
        if is_new:
            self.waits.append(Waiting(what))
        else:
            self._unwell(f"Waiting for {what}")

    def _broken(self, message: str, *, is_new: bool) -> None:
        if is_new:
            raise Failure(
                error("worker-down", self.at, f"{message}.", "Correct the node set, and push again.")
            )
        self._unwell(message)

    def _unwell(self, message: str) -> None:
        fix = f"See `kubectl -n {self.pool.site.namespace} describe pod` for that pod, and its log."
        self.warnings.append(warning("worker-unavailable", self.at, f"{message}.", fix))


def _is_marked(worker: Worker) -> bool:
    return pods.annotation(worker.pod, _COST) == _CHEAPEST


def _ordinal(worker: Worker) -> int:
    last = worker.pod["metadata"]["name"].rpartition("-")[2]
    return int(last) if last.isdigit() else 0
