"""The rules for arriving at each release, and the way from one release to another."""

from collections.abc import Callable, Iterable, Sequence

from reconciler.upgrade import slinky, slurm, v8_0, v8_2
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.products import SLINKY, SLURM, SUNK, product_of
from reconciler.upgrade.results import Result

Rule = Callable[[Crossing], Iterable[Result]]

RULES: dict[str, Sequence[Rule]] = {
    # A spec can't name 8.0, so its rules apply on the way to 8.1.
    "8.1": v8_0.RULES,
    "8.2": v8_2.RULES,
    **dict.fromkeys(SLINKY.releases, slinky.RULES),
    **dict.fromkeys(SLURM.releases, slurm.RULES),
}
RELEASES = SUNK.releases


def is_upgrade(old: str, new: str) -> bool:
    releases = product_of(new).releases
    return old in releases and new in releases and releases.index(old) < releases.index(new)


def previous(release: str) -> str | None:
    releases = product_of(release).releases
    return next(reversed(releases[: releases.index(release)]), None)


def path_between(old: str, new: str) -> Sequence[str]:
    """Both ends, and each of SUNK's releases between them. The others' rules take any distance at once."""
    if product_of(new) is not SUNK:
        return old, new
    return RELEASES[RELEASES.index(old) : RELEASES.index(new) + 1]
