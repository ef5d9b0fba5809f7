"""A sleeping worker's pod is a placeholder: a scheduling gate keeps it off every machine."""

from reconciler.kube.client import Kube
from reconciler.kube.ref import Object, Ref

GATE = {"name": "slurmcd.io/asleep"}


def is_placeholder(pod: Object) -> bool:
    return GATE in pod["spec"].get("schedulingGates", [])


def start(kube: Kube, pod: Object, annotations: dict[str, str]) -> None:
    """Lets it be scheduled. Anyone else's gate stays."""
    others = [each for each in pod["spec"]["schedulingGates"] if each != GATE]
    metadata = {"uid": pod["metadata"]["uid"], "annotations": annotations}
    kube.patch(Ref.of(pod), {"metadata": metadata, "spec": {"schedulingGates": others}})
