"""Joining sacctmgr's steps that differ only in a name. A command takes 50 ms or more, and a name 2 ms."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from reconciler.slurm.sacctmgr import Step

# Their names stay well within the 128 KiB of one argument.
_MOST_NAMES = 1000

Batch = Sequence[Step]


def batches(steps: Sequence[Step]) -> Iterator[Batch]:
    """Each user's steps keep their order, and an account still comes after its parent."""
    for (kind, verb), some in groupby(steps, lambda step: (step.key[0], step.words[0])):
        if kind == "user" or (kind, verb) == ("account", "add"):
            yield from _joined([*some])
        else:
            yield from ([step] for step in some)


def command_of(batch: Batch) -> list[str]:
    return _naming(batch[0], ",".join(step.key[1] for step in batch))


def _joined(steps: Sequence[Step]) -> Iterator[Batch]:
    turns: Counter[str] = Counter()
    alike: dict[tuple[int, tuple[str, ...]], list[Step]] = {}
    for step in steps:
        turns[step.key[1]] += 1
        alike.setdefault((turns[step.key[1]], (*_naming(step, ""),)), []).append(step)
    for _, some in sorted(alike.items(), key=lambda item: item[0][0]):
        yield from (some[start : start + _MOST_NAMES] for start in range(0, len(some), _MOST_NAMES))


def _naming(step: Step, names: str) -> list[str]:
    """As in `add user NAME` and `modify user where name=NAME`."""
    verb, kind, _, *rest = step.words
    return [verb, kind, names, *rest] if verb == "add" else [verb, kind, "where", f"name={names}", *rest[1:]]
