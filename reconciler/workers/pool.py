"""Worker pods beside their Slurm nodes, and the moves that can be made with them at no cost to a job."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from reconciler.cluster.controller import Controller
from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.slurm import hostlist, power
from reconciler.slurm.node import OURS, SELF_LIFTING, Node
from reconciler.slurm.queue import Job, name_jobs
from reconciler.workloads import layout

# A pod younger than this may be about to register, and then take a job.
_REGISTER_SECONDS = 30
_AND = "; "
_SLINKYS_MODE = "nodeset.slinky.slurm.net/scaling-mode"


def node_name(pod: Object) -> str:
    """A pod on its machine's network has that machine's name, unless Slinky runs one on each."""
    spec, mode = pod.get("spec", {}), pod["metadata"].get("labels", {}).get(_SLINKYS_MODE)
    machine = spec.get("nodeName") if spec.get("hostNetwork") and mode == "StatefulSet" else None
    return str(machine or spec.get("hostname") or pod["metadata"]["name"])


@dataclass(frozen=True)
class Worker:
    pod: Object
    node: Node | None

    @property
    def name(self) -> str:
        return node_name(self.pod)

    @property
    def node_set(self) -> str:
        return str(self.pod["metadata"]["labels"][layout.NODE_SET])

    @property
    def ordinal(self) -> int:
        return int(self.name.rpartition("-")[2])

    @property
    def is_running(self) -> bool:
        return pods.is_running(self.pod, layout.WORKER)

    @property
    def is_registered(self) -> bool:
        """By this container's slurmd, and not one before it."""
        since = pods.started_at(self.pod, layout.WORKER)
        node = self.node
        return bool(since and node and node.responds and node.started and int(node.started) >= since)

    @property
    def is_usable(self) -> bool:
        """A drained one is too: it works, and is closed on purpose or for the moment."""
        return self.is_running and self.node is not None and not self.node.states & {"DOWN", "INVALID_REG"}

    @property
    def is_closed(self) -> bool:
        return self.node is not None and bool(self.node.states & {"DRAIN", "DOWN", "FAIL"})

    @property
    def is_working(self) -> bool:
        return self.node is not None and bool(self.node.states & {"ALLOCATED", "MIXED", "COMPLETING"})

    @property
    def our_reason(self) -> str | None:
        return our_reason(self.node) if self.node else None


def our_reason(node: Node) -> str | None:
    found = re.match(rf"{OURS}([\w ]*\w)", node.reason)
    return found[1] if found and "DRAIN" in node.states else None


class Pool:
    def __init__(
        self, site: Site, controller: Controller, found: list[Object], placeholders: Sequence[Object] = ()
    ) -> None:
        self.site, self.controller, self._pods, self._placeholders = site, controller, found, placeholders
        self.nodes = controller.nodes()
        self._jobs: list[Job] | None = None

    @property
    def workers(self) -> list[Worker]:
        return [self.now(pod) for pod in self._pods]

    @property
    def sleepers(self) -> list[Worker]:
        """Those of autoscaled sets whose pods are on no machine. They are not among `workers`."""
        return [self.now(pod) for pod in self._placeholders]

    def now(self, pod: Object) -> Worker:
        return Worker(pod, self.nodes.get(node_name(pod)))

    @property
    def jobs(self) -> list[Job]:
        if self._jobs is None:
            self._jobs = [job for job in self.controller.jobs() if not job.ended]
        return self._jobs

    def drain(self, workers: list[Worker], why: str) -> None:
        """Someone else's drain stays as it is, with its reason. One that would lift itself is taken over."""
        self.drain_nodes([each.node for each in workers if each.node and not each.is_closed], why)
        for node in (each.node for each in workers if each.node and each.node.may_undrain_itself):
            self.update([node.name], "State=DRAIN", f"Reason={OURS}{why}{_AND}{node.bare_reason}")

    def drain_nodes(self, nodes: list[Node], why: str) -> None:
        """One that a job is waking must wake first."""
        settings = "State=DRAIN", f"Reason={OURS}{why}"
        if asleep := [node for node in nodes if power.is_resting(node) and not power.is_allocated(node)]:
            self.controller.ask("\n".join(power.update_unless_moved(each, *settings) for each in asleep), 60)
            self.nodes = self.controller.nodes()
        self.update([node.name for node in nodes if not power.is_resting(node)], *settings)

    def resume(self, workers: list[Worker]) -> None:
        """A drain that was taken over is given back."""
        ours = {each.name: each.node.bare_reason for each in workers if each.node and each.our_reason}
        sick = {
            name: theirs
            for name, reason in ours.items()
            if (theirs := reason.partition(_AND)[2]).startswith(SELF_LIFTING)
        }
        for name, reason in sick.items():
            self.update([name], "State=DRAIN", f"Reason={reason}")
        self.update([name for name in ours if name not in sick], "State=RESUME")

    def update(self, names: list[str], *settings: str) -> None:
        if names:
            self.controller.scontrol(["update", f"NodeName={','.join(names)}", *settings])
            self.nodes, self._jobs = self.controller.nodes(), None

    def is_empty(self, worker: Worker) -> bool:
        """Closed first and then found idle, so that no job can start between this look and what follows."""
        worker = self.now(worker.pod)
        if worker.node is None:
            return not worker.is_running or pods.age(worker.pod) > _REGISTER_SECONDS
        if worker.node.may_undrain_itself:
            return False
        # A suspended job leaves its node looking idle.
        return worker.is_closed and not worker.is_working and not self._jobs_on(worker)

    def _jobs_on(self, worker: Worker) -> list[Job]:
        return [job for job in self.jobs if worker.name in job.nodes]

    def await_drain(self, worker: Worker) -> Waiting:
        jobs = self._jobs_on(worker)
        what = f"{worker.name} to drain" + (f", which runs {name_jobs(jobs)}" if jobs else "")
        return Waiting(what, for_jobs=bool(jobs) or self.now(worker.pod).is_working)

    def await_start(self, worker: Worker) -> Waiting:
        return Waiting(
            f"{worker.name} to register" if worker.is_running else self.site.causes.of_pod(worker.pod)
        )

    def is_arriving(self, name: str) -> bool:
        """Its slurmd has just registered, which Slurm can know before Kubernetes says that the pod runs."""
        node = self.nodes.get(name)
        is_recent = node and node.responds and time.time() - int(node.started or 0) < _REGISTER_SECONDS
        return bool(is_recent) and name not in self._running

    @cached_property
    def _running(self) -> set[str]:
        return {each.name for each in self.workers if each.is_running}

    def is_named(self, name: str) -> bool:
        """By a queued job or a reservation, either of which keeps a node from being deleted."""
        reserved = (
            hostlist.expand(each.get("Nodes", "")) for each in self.controller.reservations().values()
        )
        return any(name in job.required_nodes for job in self.jobs) or any(name in each for each in reserved)

    def forget(self, name: str) -> bool:
        """Slurm fails a queued job whose named node is deleted, and refuses while a reservation has it."""
        if not any(name in (*job.required_nodes, *job.nodes) for job in self.jobs):
            with suppress(Trouble):
                self.controller.scontrol(["delete", f"NodeName={name}"])
                del self.nodes[name]
        return name not in self.nodes

    def forget_departed(self, wanted: set[str]) -> None:
        here = wanted | {each.name for each in (*self.workers, *self.sleepers)}
        for name in [name for name, node in self.nodes.items() if name not in here and our_reason(node)]:
            self.forget(name)
