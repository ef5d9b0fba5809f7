"""Slurm's host lists, such as `gpu[01-04,09],login`."""

import re
from collections.abc import Iterable
from itertools import groupby, product
from math import prod

MAX_HOSTS = 262_144
MAX_RANGE = 65_536  # Slurm's own limit on one range.
MAX_NAME = 1024

_ITEM = re.compile(r"(?:[^\[, \t\n]++|\[[^\]]*+\]?)++")
_BRACKETS = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_NUMBERED = re.compile(r"(.*[^0-9]|)([0-9]{1,18})", re.DOTALL)


class HostlistError(ValueError):
    """The text is no host list, or names too many hosts. The message is a clause that says why."""


def split(text: str) -> list[str]:
    """The items between commas, with their brackets left as they are."""
    return _ITEM.findall(text)


def expand(text: str, limit: int = MAX_HOSTS) -> list[str]:
    """Every name, in order, with repeats kept."""
    hosts: list[str] = []
    for item in split(text):
        pieces = _BRACKETS.split(item)
        if any("[" in piece for piece in pieces[::2]):
            raise HostlistError("a [ is never closed")
        ranges = [[_range(part) for part in piece.split(",")] for piece in pieces[1::2]]
        widths = [max(max(width, len(str(numbers[-1]))) for numbers, width in parts) for parts in ranges]
        if sum(map(len, pieces[::2])) + sum(widths) > MAX_NAME:
            raise HostlistError(f"a name is longer than {MAX_NAME} characters")
        if len(hosts) + prod(sum(len(numbers) for numbers, _ in parts) for parts in ranges) > limit:
            raise HostlistError(f"it names more than {limit:,} hosts")
        choices = [[pieces[0]]]
        for parts, suffix in zip(ranges, pieces[2::2], strict=True):
            choices.append([f"{n:0{width}}{suffix}" for numbers, width in parts for n in numbers])
        hosts.extend(map("".join, product(*choices)))
    return hosts


def _range(text: str) -> tuple[range, int]:
    match = _RANGE.fullmatch(text)
    if not match:
        raise HostlistError(f"[{text[:40]}] is not a number or a range of numbers")
    numbers = range(int(match[1]), int(match[2] or match[1]) + 1)
    if not numbers:
        raise HostlistError(f"the range [{text}] runs backwards")
    if len(numbers) > MAX_RANGE:
        raise HostlistError(f"the range [{text}] is longer than {MAX_RANGE:,}")
    return numbers, len(match[1])


def compress(hosts: Iterable[str]) -> str:
    """The names sorted, without repeats, and with runs of numbers folded into brackets."""
    split_names = {
        (match[1], len(match[2]), match[2]) if (match := _NUMBERED.fullmatch(host)) else (host, 0, "")
        for host in hosts
    }
    items = []
    for (prefix, _), group in groupby(sorted(split_names), key=lambda name: (name[0], name[1] > 0)):
        numbers = [number for _, _, number in group]
        items.append(prefix + (numbers[0] if len(numbers) == 1 else f"[{_runs(numbers)}]"))
    return ",".join(items)


def _runs(numbers: list[str]) -> str:
    runs: list[list[str]] = []
    for number in numbers:
        run = runs[-1] if runs else []
        if run and len(run) < MAX_RANGE and number == f"{int(run[-1]) + 1:0{len(run[0])}}":
            run.append(number)
        else:
            runs.append([number])
    return ",".join(run[0] if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs)
