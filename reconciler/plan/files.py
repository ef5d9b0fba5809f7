"""Changes of the files in /etc/slurm: which they are, and a short unified diff of each."""

import difflib
from collections.abc import Iterator
from functools import lru_cache

from reconciler.findings import counted
from reconciler.plan.people import PEOPLES_FILES
from reconciler.plan.slurm import BY_KEY
from reconciler.redaction import redact
from reconciler.render.people import OURS
from reconciler.slurm.comments import meanings
from reconciler.slurm.files import SlurmFile, SlurmFiles

MOST_LINES = 60
MOST_COLUMNS = 200
# difflib's time grows with the square of this, or worse.
MOST_COMPARED = 2000


def changed_files(old: SlurmFiles, new: SlurmFiles) -> list[str]:
    """A comment in a file that Slurm parses is no change."""
    before, after = meanings(old), meanings(new)
    return sorted(name for name in before.keys() | after.keys() if before.get(name) != after.get(name))


def file_changes(old: SlurmFiles, new: SlurmFiles, changed: list[str]) -> Iterator[str]:
    for name in _told_as_files(changed):
        yield f"{name}: {'added' if name not in old else 'removed' if name not in new else 'changed'}"


def file_diffs(old: SlurmFiles, new: SlurmFiles, changed: list[str]) -> dict[str, list[str]]:
    return {
        name: list(_unified(*(files[name].text if name in files else "" for files in (old, new))))
        for name in _told_as_files(changed)
        # Of a new cluster's, only those that the user has had a hand in.
        if old or any(new[name].origins)
        # A feature's own scripts would bury the rest.
        if not (
            name.startswith(f"{OURS}/") and new.get(name, old.get(name, SlurmFile(""))).text.startswith("#!")
        )
    }


def _told_as_files(changed: list[str]) -> list[str]:
    return [name for name in changed if name not in (*BY_KEY, *PEOPLES_FILES)]


# A base's file is the same in each cluster that has it.
@lru_cache(maxsize=64)
def _unified(old: str, new: str) -> tuple[str, ...]:
    # Whole, since a secret may span lines, or have its key in a line that the diff leaves out.
    before, after = (_lines(redact(each, [old, new])) for each in (old, new))
    if max(len(before), len(after)) > MOST_COMPARED:
        return (f"({counted(len(before), 'line')} before and {len(after)} after: too long to compare)",)
    lines = [_short(each) for each in difflib.unified_diff(before, after, n=2, lineterm="")][2:]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"(and {counted(len(lines) - MOST_LINES, 'more line')})"]
    if old and new and _hidden(old, before) != _hidden(new, after):
        lines.append("(a line with a hidden value has changed)")
    return tuple(lines or ["(only the end of the file differs)" if old or new else "(empty)"])


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _hidden(text: str, shown: list[str]) -> set[str]:
    return set(_lines(text)) - set(shown)


def _short(line: str) -> str:
    return line if len(line) <= MOST_COLUMNS else f"{line[:MOST_COLUMNS]} (cut)"
