"""1.1 sizes a worker by its limits in another way, and replaces more workers at a time."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result
from reconciler.upgrade.slinky.reading import enabled, nearest, setting

_PACE = ("updateStrategy", "rollingUpdate", "maxUnavailable")


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("1.1"):
        return
    after = {each.name: each for each in crossing.will.rendered.workers}
    for before in crossing.was.rendered.workers:
        if before.name in after and before.usable != after[before.name].usable:
            old, new = _size(before.usable), _size(after[before.name].usable)
            message = (
                f"The operator now applies the limits, so a node of {before.name} goes from {old} to {new}. "
                "A job that asks for more than that won't run there."
            )
            at = nearest(crossing, "nodesets", before.name, "slurmd", "resources", "limits")
            yield warning(
                "node-size", at, message, "See that the largest jobs still fit, or raise the limits."
            )
            yield Difference("Behaviour", f"a node of {before.name}", old, new)
    for name, values in enabled(crossing.before, "nodesets").items():
        if values.get(*_PACE).is_null and values.at("updateStrategy.type").text != "OnDelete":
            path = ("nodesets", name, *_PACE)
            message = f"Node set {name} will be drained and replaced a quarter at a time, not one by one."
            message += " Queued jobs will have that many fewer nodes during each update."
            finding = warning("roll-pace", nearest(crossing, *path), message, f"Set {'.'.join(path)}: 1.")
            yield Advice(finding, setting(path, 1))
            yield Difference("Behaviour", f"maxUnavailable of {name}", "1", "25%")


def _size(usable: dict[str, int]) -> str:
    parts = [f"{usable[key]} {unit}" for key, unit in (("cpu", "CPUs"), ("memory", "MiB")) if key in usable]
    return " and ".join(parts) or "the whole machine"
