"""Slinky's webhook refuses a Controller that names a ConfigMap which it does not know of."""

from collections.abc import Callable
from typing import TypeVar

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.findings import Refusal
from reconciler.kube.errors import ApiError
from reconciler.kube.ref import Object, Ref
from reconciler.render.rendered import Rendered
from reconciler.targets.slinky.objects import names_of

T = TypeVar("T")


def for_dry_run(site: Site, rendered: Rendered, controller: Object) -> Object:
    """Without the ConfigMaps that only the real write will make."""
    own, refs = names_of(rendered, "ConfigMap"), controller["spec"].get("configFileRefs", [])
    known = [
        each
        for each in refs
        if each["name"] not in own or site.kube.get(Ref("v1", "ConfigMap", site.namespace, each["name"]))
    ]
    return (
        controller
        if known == refs
        else {**controller, "spec": controller["spec"] | {"configFileRefs": known}}
    )


def past_webhook(site: Site, rendered: Rendered, act: Callable[[], T]) -> T:
    """It reads from a cache, which may lack a ConfigMap that has just been written."""

    def attempt() -> tuple[T] | None:
        try:
            return (act(),)
        except (ApiError, Refusal) as answer:
            if any(
                f'ConfigMap "{name}" not found' in str(answer) for name in names_of(rendered, "ConfigMap")
            ):
                return None
            raise

    what = "Slinky's webhook to see the ConfigMaps"
    if (done := site.poll(attempt, 5, what)) is None:
        raise Waiting(what)
    return done[0]
