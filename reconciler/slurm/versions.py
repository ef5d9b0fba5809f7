"""Which releases of Slurm can work together."""

import re

# A daemon talks to, and reads the state of, those that are up to this many releases older.
MOST_APART = 3


def releases_ahead(version: str, other: str) -> int | None:
    """Such as 1 for "26.05.3" and "25.11". There are two a year, the second in November. None if unknown."""
    found = [re.match(r"(\d+)\.(\d+)", each) for each in (version, other)]
    numbers = [2 * int(each[1]) + (each[2] == "11") for each in found if each]
    return numbers[0] - numbers[1] if len(numbers) == 2 else None


def can_follow(version: str, older: str) -> bool:
    """Also if either is not known."""
    return 0 <= (releases_ahead(version, older) or 0) <= MOST_APART
