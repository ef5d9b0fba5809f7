"""The commits since a cluster's position, each as what it changes there and in the clusters before it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.spec.entries import Entries

# By key: the entry before and after. None where there is none.
Change = Mapping[str, tuple[str | None, str | None]]
# A set of small numbers, such as of commits, as the bits of one. Thousands of them must be quick to compare.
Bits = int


@dataclass(frozen=True, slots=True)
class Side:
    """One cluster at one commit."""

    # The digest of its entries. Empty if they can't be read, and the change is then the next readable one's.
    spec: str = ""
    change: Change = field(default_factory=dict)
    is_touched: bool = False
    # Whether the commit changes a file that it reads outside its own folder, such as a base's.
    is_shared: bool = False


@dataclass(frozen=True, slots=True)
class CommitChange:
    """A list of them is numbered from 0, which is the position itself and changes nothing."""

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


def commits_by_value(sides: Sequence[Side]) -> dict[str, dict[str | None, Bits]]:
    """For each key that changes: the commits at which it has each value. The first is the position's."""
    everywhere = (1 << len(sides)) - 1
    found: dict[str, dict[str | None, Bits]] = {}
    for number, side in enumerate(sides):
        from_here = everywhere >> number << number
        for key, (old, new) in side.change.items():
            values = found.setdefault(key, {old: everywhere})
            values[old] &= ~from_here
            values[new] = values.get(new, 0) | from_here
    return found


def has(bits: Bits, number: int) -> bool:
    return bool(bits >> number & 1)


def members(bits: Bits) -> Iterator[int]:
    while bits:
        yield (number := bits.bit_length() - 1)
        bits ^= 1 << number


def transposed(rows: Sequence[Bits], width: int) -> list[Bits]:
    """For each number below `width`, the rows that have it. Quick for rows of a few unbroken stretches."""
    columns = [0] * (width + 1)
    for row, bits in enumerate(rows):
        for edge in members(bits ^ (bits << 1)):
            columns[edge] ^= 1 << row
    for number in range(1, width):
        columns[number] ^= columns[number - 1]
    return columns[:width]
