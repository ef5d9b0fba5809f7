"""The SUNK releases that a spec can name, in order, each with the rules for arriving at it."""

from collections.abc import Callable, Iterable, Sequence

from reconciler.upgrade import v8_0, v8_2
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result

Rule = Callable[[Crossing], Iterable[Result]]

# A spec can't name 8.0, so its rules apply on the way to 8.1.
RULES: dict[str, Sequence[Rule]] = {"7": (), "8.1": v8_0.RULES, "8.2": v8_2.RULES}
RELEASES = tuple(RULES)


def is_upgrade(old: str, new: str) -> bool:
    return old in RULES and new in RULES and RELEASES.index(old) < RELEASES.index(new)


def path_between(old: str, new: str) -> Sequence[str]:
    """Both ends, and every release between them."""
    return RELEASES[RELEASES.index(old) : RELEASES.index(new) + 1]
