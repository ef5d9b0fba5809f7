"""What a cluster holds that Git can't bring back, and that must therefore never be made anew in silence."""

from collections.abc import Callable
from dataclasses import dataclass

from reconciler.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Asset:
    # Records hold it, so it can't be reworded.
    key: str
    # The key of an earlier asset that holds this one, and whose loss is therefore this one's too.
    inside: str = ""
    if_lost: Finding
    # None where it can't be seen just now.
    is_there: Callable[[], bool | None]
    # Whether a running pod still has the old one, beside which no new one may be made.
    is_in_use: Callable[[], bool] = lambda: False
    # Leaves the sign by which `is_there` tells it from an empty one.
    mark: Callable[[], None] = lambda: None
    # Once its loss is accepted: whatever the rest of the pass would not do by itself.
    start_anew: Callable[[], None] = lambda: None

    def is_missing(self, *, was_missing: bool) -> bool:
        is_there = self.is_there()
        return was_missing if is_there is None else not is_there
