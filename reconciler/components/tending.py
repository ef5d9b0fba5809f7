"""What a feature is given at each pass over a live cluster."""

from dataclasses import dataclass

from reconciler.cluster.site import Site
from reconciler.render.rendered import Rendered
from reconciler.workers.pool import Pool


@dataclass(frozen=True)
class Visit:
    site: Site
    rendered: Rendered
    # The last that worked.
    good: Rendered | None
    pool: Pool
