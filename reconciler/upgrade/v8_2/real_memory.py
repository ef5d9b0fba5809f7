"""RealMemory now comes from slurmd's memory limit, where it was the machine's."""

from collections.abc import Iterator

from reconciler.findings import error, warning
from reconciler.render.capacity import unreserved_memory
from reconciler.render.node_sets import node_sets
from reconciler.render.quantity import MEBIBYTE, amount_of
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step

ID = "real-memory"


def rule(crossing: Crossing) -> Iterator[Result]:
    explicit = {each.name for each in node_sets(crossing.before)[0] if each.real_memory}
    reserved = crossing.after.values.at("compute.reservedMemory")
    for node_set in crossing.node_sets:
        left, limit = (
            unreserved_memory(crossing.after, node_set.values),
            node_set.values.at("resources.limits.memory"),
        )
        if node_set.name in explicit or left is None:
            continue
        at = crossing.at(limit, node_set.values)
        sum_ = f"its limit of {limit.text} less the reserved {reserved.text or 0}"
        if left <= 0:
            message = (
                f"Node set {node_set.name} is left with no RealMemory, and so no job: {sum_} is {left} MiB."
            )
            yield error(ID, at, message, "Lower compute.reservedMemory, raise the limit, or set realMemory.")
            continue
        message = (
            f"RealMemory of node set {node_set.name} goes from the machine's memory to {left} MiB, {sum_}."
        )
        if 0 < (amount_of(reserved) or 0) < MEBIBYTE:
            message += " With no unit, the reserve is read as bytes."
        message += f" A job that asks for more than {left} MiB a node will no longer run there."
        fix = "To offer more, lower compute.reservedMemory, or set the node set's realMemory."
        yield warning(ID, at, message, fix)
        yield Difference("Slurm files", f"node set {node_set.name}: RealMemory", "the machine's", str(left))
        yield Step(Stage.WATCH, "Compare `sinfo -N -o '%N %m'` with the memory that queued jobs ask for.")
