"""The rules for arriving at each SUNK release, and the way from one release to another."""

from collections.abc import Callable, Iterable, Sequence

from reconciler.spec.sunk_versions import VERSIONS
from reconciler.upgrade import v8_0, v8_2
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result

Rule = Callable[[Crossing], Iterable[Result]]

# A spec can't name 8.0, so its rules apply on the way to 8.1.
RULES: dict[str, Sequence[Rule]] = {"8.1": v8_0.RULES, "8.2": v8_2.RULES}
RELEASES = tuple(VERSIONS)


def is_upgrade(old: str, new: str) -> bool:
    return old in RELEASES and new in RELEASES and RELEASES.index(old) < RELEASES.index(new)


def path_between(old: str, new: str) -> Sequence[str]:
    """Both ends, and every release between them."""
    return RELEASES[RELEASES.index(old) : RELEASES.index(new) + 1]
