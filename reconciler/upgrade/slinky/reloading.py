"""From 1.2 a change of slurm.conf restarts slurmctld, unless the Controller asks for a reconfigure."""

from collections.abc import Iterator

from reconciler.findings import warning
from reconciler.targets.slinky.objects import controller_in
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Advice, Difference, Result
from reconciler.upgrade.slinky.reading import has_own_controller, nearest, setting

ID = "reconfigure-restarts"
_KEY = "inplaceReconfigure"


def rule(crossing: Crossing) -> Iterator[Result]:
    if not crossing.crosses("1.2") or not has_own_controller(crossing):
        return
    spec, path = crossing.after, ("spec" if crossing.controller.entries else "controller", _KEY)
    chosen = (crossing.controller if crossing.controller.entries else spec.given).get(*path)
    if chosen.data or (spec.target == "slinky" and controller_in(crossing.will.rendered)["spec"].get(_KEY)):
        return
    yield Difference("Behaviour", "a change of slurm.conf", "reconfigures", "restarts slurmctld")
    message = (
        "Each change of slurm.conf will restart slurmctld, and a change of another file won't be loaded."
    )
    at = nearest(crossing, *path)
    if chosen.is_null and (spec.release or crossing.controller.entries):
        yield Advice(warning(ID, at, message, f"Set {'.'.join(path)}: true."), setting(path, True))
    elif spec.target == "managed" and not crossing.controller.entries:
        yield warning(ID, spec.origin, message, f"Have the Controller's owner set spec.{_KEY}: true.")
