"""The Slurm cluster's own pods: where each worker is, and a shell in it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from reconciler.components.scheduler.machines import Machine, obstacle, taken_by
from reconciler.components.scheduler.pods import Amounts, Needs, Pod, added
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
    def __init__(self, slurm_pods: Sequence[SlurmPod], machines: Sequence[Machine]) -> None:
        self._slurm_pods, self._machines = slurm_pods, {each.name: each for each in machines}
        self._by_name = {each.name: each for each in slurm_pods if each.component == layout.WORKER}
        self._unsuitable: dict[Needs, dict[str, str]] = {}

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

    def unsuitable(self, members: Sequence[Pod]) -> Mapping[str, str]:
        """Those whose Node could not take one of these even when idle, each with a clause that says why."""
        found: dict[str, str] = {}
        for needs in dict.fromkeys(pod.needs for pod in members):
            if needs not in self._unsuitable:
                self._unsuitable[needs] = {
                    name: f"Node {machine.name} {why}"
                    for name, each in self._by_name.items()
                    if (machine := self._machines.get(each.node))
                    and (why := obstacle(needs, machine, self._taken[each.node], for_good=True))
                }
            found |= self._unsuitable[needs]
        return found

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
