"""Which pods a write replaces. Nothing here asks the cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.components.requeue.feature import Requeue
from reconciler.kube import pods
from reconciler.kube.ref import Object, Ref
from reconciler.kube.write import Write
from reconciler.render import labels
from reconciler.render.rendered import Rendered
from reconciler.workloads import layout


def is_node_set(found: Object) -> bool:
    return (found["kind"], found["metadata"]["labels"].get(labels.NAME)) == ("StatefulSet", layout.WORKER)


def restarts(write: Write) -> bool:
    if write.live is None or write.wanted["kind"] != "StatefulSet":
        return False
    was, now = (
        pods.annotation(each["spec"]["template"], layout.TEMPLATE) for each in (write.live, write.wanted)
    )
    return was != now


def effects_of(rendered: Rendered, writes: Sequence[Write]) -> tuple[list[str], list[str]]:
    """All of them, and those that replace pods. A set that is to shrink is written with the pods it has."""
    replaced = [_restart_of(each, rendered) for each in writes if restarts(each)]
    return [*replaced, *_shrinks(rendered, writes)], replaced


def foresee(rendered: Rendered, writes: Sequence[Write]) -> tuple[list[str], list[str]]:
    return effects_of(rendered, [*map(_with_all_its_pods, writes)])


def _with_all_its_pods(write: Write) -> Write:
    if write.live is None or not is_node_set(write.wanted):
        return write
    fields = write.wanted["spec"] | {"replicas": write.live["spec"]["replicas"]}
    return replace(write, wanted=write.wanted | {"spec": fields})


def _restart_of(write: Write, rendered: Rendered) -> str:
    if is_node_set(write.wanted):
        requeue = rendered.details.get(Requeue.name)
        cost = f"; {requeue['effect']}" if requeue else ""
        return f"{write.ref.name} rolls, each worker once it has drained{cost}"
    return f"{write.ref.name} restarts; running jobs carry on"


def _shrinks(rendered: Rendered, writes: Sequence[Write]) -> Iterator[str]:
    wanted = {Ref.of(each): each for each in rendered.objects}
    for write in writes:
        if is_node_set(write.wanted):
            replicas = wanted[write.ref]["spec"]["replicas"]
            if replicas < write.wanted["spec"]["replicas"]:
                yield f"{write.ref.name} shrinks to {replicas}, once the other workers have drained"
