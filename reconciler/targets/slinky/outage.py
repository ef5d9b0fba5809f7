"""Telling an operator that is down from a commit that does not work."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.kube import pods
from reconciler.kube.errors import ApiError
from reconciler.render import labels

_OPERATOR = "slurm-operator"


def await_operator(site: Site) -> None:
    """Its pods are found by its chart's labels. Where there are none, nothing can be told."""
    selector = f"{labels.NAME} in ({_OPERATOR},{_OPERATOR}-webhook)"
    with suppress(ApiError):
        found = site.kube.list("v1", "Pod", labels=selector)
        ready = {pod["metadata"]["labels"][labels.NAME] for pod in found if pods.is_ready(pod)}
        if found and _OPERATOR not in ready:
            where = found[0]["metadata"]["namespace"]
            # With `at_least`, the commit's clock starts again once the operator is back.
            raise Waiting(f"Slinky's operator, which has no ready pod in {where}", at_least=1, is_outage=True)


@contextmanager
def excused(site: Site) -> Iterator[None]:
    """A wait for what only the operator can do is no fault of the commit's while that is down."""
    try:
        yield
    except Waiting as waiting:
        if not waiting.for_jobs:
            await_operator(site)
        raise
