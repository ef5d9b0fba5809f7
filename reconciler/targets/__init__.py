"""What each kind of cluster is made of, and how a change becomes active on it.

A target is a package with two halves. `render.py` is pure and has `render(spec) -> Rendered`. `live.py` has
`LIVE`, a subclass of `base.Target`. Each is imported by name, so `check` never loads the Kubernetes client.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from reconciler.render.rendered import Rendered
from reconciler.spec.cluster import ClusterSpec

if TYPE_CHECKING:
    from reconciler.cluster.site import Site
    from reconciler.targets.base import Target


def render(spec: ClusterSpec) -> Rendered:
    rendered: Rendered = import_module(f"{__name__}.{spec.target}.render").render(spec)
    return rendered


def live(target: str, site: "Site", stored: Callable[[], Rendered | None] = lambda: None) -> "Target":
    found: Target = import_module(f"{__name__}.{target}.live").LIVE(site, stored)
    return found
