"""Go's durations, such as 1m30s, in which SUNK's controllers are configured."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = re.compile(rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"[-+]?(0|(?:{_PART.pattern})+)")


def seconds_in(text: str) -> float | None:
    """None if Go would not take the text."""
    if len(text) > 64 or not _DURATION.fullmatch(text):
        return None
    total: float = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))
    return -total if text.startswith("-") else total
