"""Generic resources, such as GPUs: how Slurm writes their counts, types and cores."""

import re
from collections import Counter

# These divide a GPU among jobs.
SHARED = ("mps", "shard")
_COUNT = re.compile(r"\+?([0-9]{1,18})(?:([kmgtp])(i?b)?)?", re.IGNORECASE)
_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def count_of(text: str) -> int | None:
    if not (match := _COUNT.fullmatch(text)):
        return None
    base = 1000 if (match[3] or "").lower() == "b" else 1024
    return int(match[1]) * int(base ** " kmgtp".index((match[2] or " ").lower()))


def declared(text: str) -> dict[str, Counter[str]]:
    """The counts in a node's `Gres=`, by name and then by type, which is "" where there is none."""
    found: dict[str, Counter[str]] = {}
    # The (S:0,1) of gpu:8(S:0,1) names sockets.
    for item in filter(None, re.sub(r"\([^()]*\)", "", text).split(",")):
        name, *parts = (part for part in item.split(":") if part != "no_consume" or part == item)
        count = count_of(parts[-1]) if parts else None
        types = parts if count is None else parts[:-1]
        found.setdefault(name, Counter())[types[0] if types else ""] += 1 if count is None else count
    return found


def numbers_in(text: str) -> list[range] | None:
    """A list of cores or CPUs, such as 0-7,16-23. None if it is written in any other way."""
    matches = [_RANGE.fullmatch(part) for part in text.strip("[]").split(",")]
    ranges = [range(int(each[1]), int(each[2] or each[1]) + 1) for each in matches if each]
    return ranges if len(ranges) == len(matches) and all(ranges) else None
