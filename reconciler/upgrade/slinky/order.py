"""The order of the upgrade, and what it restarts."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step
from reconciler.upgrade.slinky.reading import nearest
from reconciler.upgrade.subject import is_bare


def rule(crossing: Crossing) -> Iterator[Result]:
    spec, new = crossing.after, crossing.after.slinky
    if crossing.crosses("1.2"):
        text = "Apply your own slurm.conf lines first: the new operator drops its own as it starts."
        if crossing.controller.entries:
            text += " inplaceReconfigure can only follow the new CRDs."
        yield Step(Stage.PREPARE, text)
    yield Step(Stage.UPGRADE, f"Upgrade Slinky's CRDs to {new}, and then its operator.")
    if not is_bare(spec):
        yield Step(Stage.UPGRADE, f'Set `slinky: "{new}"` in cluster.yaml, and push.')
    elif spec.release:
        yield Step(Stage.UPGRADE, f"Upgrade the slurm chart to {new}.")
    message = (
        "slurmctld restarts, and login pods are replaced, which ends their sessions. Each worker is replaced "
        "once its jobs have ended."
    )
    yield info("pods-roll", nearest(crossing), message)
    yield Difference("Pods", "slurmctld", "running", "restarts")
    staying = {each.name for each in crossing.will.rendered.workers}
    for each in crossing.was.rendered.workers:
        fate = "rolls, drained first" if each.name in staying else "deleted, with no drain"
        yield Difference("Pods", f"node set {each.name}", "running", fate)
    yield Step(Stage.WATCH, "Workers roll as they drain. See in `sinfo -R` that none stays down.")
