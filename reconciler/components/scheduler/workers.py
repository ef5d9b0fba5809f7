"""The Slurm cluster's own pods: where each worker is, and a shell in it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from reconciler.components.scheduler.machines import Machine, obstacle, taken_by
from reconciler.components.scheduler.pods import Amounts, Needs, Pod, added
from reconciler.components.scheduler.rooms import Rooms
from reconciler.findings import Trouble
from reconciler.kube import pods
from reconciler.kube.ref import Object
from reconciler.render import labels
from reconciler.workloads import layout


@dataclass(frozen=True, kw_only=True)
class SlurmPod:
    name: str
    component: str
    node: str
    is_running: bool
    taken: Amounts
    # As much of it as `Shells` reads.
    outline: Object


def read_slurm_pod(pod: Object) -> SlurmPod:
    metadata, component = pod["metadata"], pod["metadata"]["labels"][labels.NAME]
    status = pods.container_status(pod, component)
    return SlurmPod(
        name=metadata["name"],
        component=component,
        node=pod["spec"].get("nodeName", ""),
        is_running="running" in status.get("state", {}),
        taken=taken_by(pod),
        outline={
            "metadata": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "status": {
                "containerStatuses": [{"name": component, "restartCount": status.get("restartCount", 0)}]
            },
        },
    )


class Workers:
    def __init__(self, slurm_pods: Sequence[SlurmPod], machines: Sequence[Machine], rooms: Rooms) -> None:
        self._slurm_pods, self._machines = slurm_pods, {each.name: each for each in machines}
        self._by_name = {each.name: each for each in slurm_pods if each.component == layout.WORKER}
        self.rooms, self._full = rooms, rooms.full
        self._unsuitable: dict[Needs, dict[str, str]] = {}

    def note_machines(self) -> None:
        for name, each in self._by_name.items():
            if machine := self._machines.get(each.node):
                self.rooms.last[name] = machine

    @property
    def controller(self) -> Object:
        for each in self._slurm_pods:
            if each.component == layout.CONTROLLER and each.is_running:
                return each.outline
        raise Trouble("slurmctld is not running.")

    def pod(self, worker: str) -> Object:
        return self._running(worker).outline

    def machine(self, worker: str) -> Machine:
        if (machine := self._machines.get(node := self._running(worker).node)) is None:
            raise Trouble(f"There is no Node {node}, which {worker} is on.")
        return machine

    def unsuitable(self, members: Sequence[Pod]) -> dict[str, str]:
        """Those whose Node could not take one of these, each with a clause that says why."""
        found: dict[str, str] = {}
        for needs in dict.fromkeys(pod.needs for pod in members):
            if needs not in self._unsuitable:
                whys = ((name, self._why_not(each, needs)) for name, each in self._by_name.items())
                self._unsuitable[needs] = {name: why for name, why in whys if why}
            found |= self._unsuitable[needs]
        return found

    def _why_not(self, worker: SlurmPod, needs: Needs) -> str:
        """One that sleeps is judged by its last Node, or a Pod that fits none would wake each in turn."""
        if (last := self.rooms.last.get(worker.name)) is None:
            return ""
        machine = self._machines.get(last.name, last)
        if worker.node in self._full:
            why = obstacle(needs, machine, self._full[worker.node])
        else:
            why = obstacle(
                needs, machine, self._taken[worker.node] if worker.node else worker.taken, for_good=True
            )
        return why and f"Node {machine.name} {why}"

    @cached_property
    def _taken(self) -> dict[str, Amounts]:
        by_node: dict[str, Amounts] = defaultdict(dict)
        for each in self._by_name.values():
            by_node[each.node] = added(by_node[each.node], each.taken)
        return by_node

    def _running(self, worker: str) -> SlurmPod:
        if (found := self._by_name.get(worker)) is None or not found.is_running:
            raise Trouble(f"The pod of {worker} is not running.")
        return found
