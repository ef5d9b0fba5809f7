"""What the operator would do for a change, with the old resources standing in for the live ones."""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.kube.write import Write
from reconciler.render.rendered import Rendered
from reconciler.targets.slinky import resources


def foresee(rendered: Rendered, writes: Sequence[Write]) -> tuple[list[str], list[str]]:
    writes = [*map(_as_written, writes)]
    effects = [effect for _, effect in resources.effects(rendered.objects, writes)]
    return effects, [effect for _, effect in resources.replacements(writes)]


def _as_written(write: Write) -> Write:
    if write.live is None or not resources.is_resource(write.wanted, "NodeSet"):
        return write
    # At rest: the operator has seen it, and has no pod left to replace.
    live = write.live | {
        "metadata": write.live["metadata"] | {"generation": 1},
        "status": {"observedGeneration": 1},
    }
    return replace(write, live=live, wanted=resources.kept_from_operator(write.wanted, live))
