"""What a feature is given at each pass over a live cluster."""

from dataclasses import dataclass, field

from reconciler.cluster.site import Site
from reconciler.cluster.stops import Waiting
from reconciler.render.rendered import Rendered
from reconciler.workers.pool import Pool


@dataclass(frozen=True)
class Visit:
    site: Site
    rendered: Rendered
    # The last that worked.
    good: Rendered | None
    pool: Pool
    # What a feature adds here is awaited with the rest, and comes first in the status.
    waits: list[Waiting] = field(default_factory=list)
