"""The commits since a cluster's position, each as what it changes there and in the clusters before it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.spec.entries import Entries

# By key: the entry before and after. None where there is none.
Change = Mapping[str, tuple[str | None, str | None]]
# Some of the steps, as the bits of a number.
Places = int


@dataclass(frozen=True, slots=True)
class Side:
    """One cluster at one commit."""

    # The digest of its entries. Empty if they can't be read, and the change is then the next readable one's.
    spec: str = ""
    change: Change = field(default_factory=dict)
    is_touched: bool = False


@dataclass(frozen=True, slots=True)
class Step:
    """The first of a list is the position itself, and changes nothing."""

    revision: str
    ours: Side
    theirs: Mapping[str, Side]


def digest_of(entries: Entries) -> str:
    """A sum, so that it can be told for any choice of commits without reading their files."""
    return shifted("0", ((None, each) for each in entries.values()))


def shifted(spec: str, changes: Iterable[tuple[str | None, str | None]]) -> str:
    total = int(spec, 16) + sum(int(new or "0", 16) - int(old or "0", 16) for old, new in changes)
    return f"{total % (1 << 64):016x}"


def change_between(old: Entries, new: Entries) -> Change:
    return {key: (old.get(key), new.get(key)) for key, _ in old.items() ^ new.items()}


def places_of_values(sides: Sequence[Side]) -> dict[str, dict[str | None, Places]]:
    """For each key that changes: where it has each of its values, of which the first is the position's."""
    everywhere = (1 << len(sides)) - 1
    found: dict[str, dict[str | None, Places]] = {}
    for place, side in enumerate(sides):
        from_here = everywhere >> place << place
        for key, (old, new) in side.change.items():
            values = found.setdefault(key, {old: everywhere})
            values[old] &= ~from_here
            values[new] = values.get(new, 0) | from_here
    return found


def has(places: Places, place: int) -> bool:
    return bool(places >> place & 1)
