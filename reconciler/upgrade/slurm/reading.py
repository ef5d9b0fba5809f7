"""What several of Slurm's rules ask."""

import re
from collections.abc import Iterator
from itertools import islice

from reconciler.findings import Origin
from reconciler.slurm.conf import Directive
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import SettingEdit

MAX_LINES = 50


def line_at(crossing: Crossing, *lines: Directive | None) -> Origin:
    """That of the first which the user wrote."""
    return next((line.origin for line in lines if line and line.origin), crossing.after.origin)


def options(crossing: Crossing, key: str) -> list[str]:
    """In lower case."""
    return [each.lower() for each in crossing.will.conf.items(key)]


def adding(crossing: Crossing, key: str, *words: str) -> SettingEdit:
    line = crossing.will.conf.get(key)
    return SettingEdit(key, ",".join([*crossing.will.conf.items(key), *words]), line.origin if line else None)


def is_whole(crossing: Crossing) -> bool:
    """Of a fragment, a key that is not there may be set in the rest."""
    return crossing.will.conf.get("ClusterName") is not None


def mentions(crossing: Crossing, word: str, pattern: re.Pattern[str]) -> Iterator[Origin]:
    return islice(dict.fromkeys(at for at, _ in crossing.repository.lines(word, pattern)), MAX_LINES)
