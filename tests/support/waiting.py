"""Waiting for a condition, for as long as a loaded machine may need."""

import time


def eventually(condition, timeout=60, explain=lambda: ""):
    """Return the first true value that `condition()` gives."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s\n{explain()}"
        time.sleep(0.05)
    return value
