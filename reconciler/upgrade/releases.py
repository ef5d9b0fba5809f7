"""The rules for arriving at each release, and the way from one release to another."""

from collections.abc import Callable, Iterable, Sequence

from reconciler.upgrade import slinky, slurm, sunk, v7_3, v8_0, v8_1, v8_2, v8_3
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.products import SLINKY, SLURM, SUNK, Product, product_of
from reconciler.upgrade.results import Result

Rule = Callable[[Crossing], Iterable[Result]]

RULES: dict[str, Sequence[Rule]] = {
    "7.3": v7_3.RULES,
    "8.0": v8_0.RULES,
    "8.1": v8_1.RULES,
    "8.2": v8_2.RULES,
    "8.3": v8_3.RULES,
    **dict.fromkeys(SLINKY.releases, slinky.RULES),
    **dict.fromkeys(SLURM.releases, slurm.RULES),
}
# These compare the first release with the last, so what comes and goes on the way is not reported.
END_TO_END: dict[Product, Sequence[Rule]] = {SUNK: sunk.RULES}
RELEASES = SUNK.releases


def is_upgrade(old: str, new: str) -> bool:
    product = product_of(new)
    return old in product.releases and new in product.releases and product.rank(old) < product.rank(new)


def previous(release: str) -> str | None:
    earlier = [each for each in _distinct(product_of(release)) if is_upgrade(each, release)]
    return earlier[-1] if earlier else None


def path_between(old: str, new: str) -> Sequence[str]:
    """Both ends, and each of SUNK's releases between them. The others' rules take any distance at once."""
    if product_of(new) is not SUNK:
        return old, new
    between = (each for each in _distinct(SUNK) if is_upgrade(old, each) and is_upgrade(each, new))
    return tuple(dict.fromkeys((old, *between, new)))


def _distinct(product: Product) -> list[str]:
    """Without `7`, which only stands for another."""
    return [each for number, each in enumerate(product.releases) if product.rank(each) == number]
