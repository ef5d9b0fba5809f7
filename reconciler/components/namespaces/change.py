"""Which workers must be empty before a reconfigure.

Slurm sends every slurmd the new namespace.yaml at once. A job that began under the old one would then start
its next step outside its namespace, or fail to find it.
"""

from collections.abc import Sequence

from reconciler.components.namespaces.feature import MARK, Namespaces
from reconciler.render.rendered import Object, Rendered
from reconciler.workloads.objects import main_container


def must_be_empty(wanted: Rendered, running: Rendered | None, workers: Sequence[Object]) -> frozenset[str]:
    """In a rollback nothing is known to be `running`, and only the pods tell what their jobs began under."""
    mark = _mark_of(wanted)
    is_changing = running is not None and _mark_of(running) != mark
    return frozenset(pod["metadata"]["name"] for pod in workers if is_changing or _mark_in(pod) != mark)


def _mark_of(rendered: Rendered) -> str:
    return str(rendered.details.get(Namespaces.name, {}).get("mark", ""))


def _mark_in(pod: Object) -> str:
    env = main_container(pod["spec"]).get("env", [])
    return next((each.get("value", "") for each in env if each["name"] == MARK), "")
