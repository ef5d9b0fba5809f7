"""The gres.conf by which each worker finds its GPUs."""

from collections.abc import Sequence

from reconciler.findings import Finding, Origin, warning
from reconciler.render.node_sets import AUTODETECT, NodeSet, gpu_resource


def gres_lines(sets: Sequence[NodeSet], findings: list[Finding]) -> list[tuple[str, Origin | None]]:
    """One line serves all workers, since detection finds nothing on a node without the driver."""
    by_method: dict[str, NodeSet] = {}
    for each in sets:
        if "gpu:" in (each.gres or ""):
            by_method.setdefault(AUTODETECT[gpu_resource(each.values)], each)
    if not by_method:
        return []
    method = "nvidia" if "nvidia" in by_method else min(by_method)
    for other, each in by_method.items():
        if other != method:
            message = (
                f"Slurm will find no GPU on node set {each.name}, and will drain its nodes: "
                f"gres.conf says AutoDetect={method}, and {gpu_resource(each.values)} needs {other}."
            )
            fix = f"Write files/gres.conf, with `NodeName=NAMES AutoDetect={other}` for this set's workers."
            findings.append(
                warning("mixed-gpu-vendors", each.values.get("gresGpu").origin or each.origin, message, fix)
            )
    return [(f"AutoDetect={method}", by_method[method].values.get("gresGpu").origin)]
