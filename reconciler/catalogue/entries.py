"""The catalogue's tables, read back: for `slurmcd explain ID`, and to know which ids there are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache

from reconciler.catalogue.page import parts

_CELL_END = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True)
class Entry:
    """Its texts are Markdown, with links that start at docs/reference/."""

    id: str
    severities: tuple[str, ...]
    # The row's other cells, by their column's heading. Empty ones are left out.
    cells: dict[str, str]
    # The heading that its table stands under, and the paragraph after that.
    topic: str
    introduction: str


@cache
def entries() -> dict[str, Entry]:
    return {entry.id: entry for part in parts() for entry in _entries_in(part)}


def id_in(typed: str) -> str:
    """It may be pasted with the brackets in which it was printed."""
    return typed.strip(" \t[]`'\"").lower()


def nearest(typed: str, most: int) -> list[str]:
    """Slips of the hand first, and then the ids that have it as a part."""
    typed = typed[:60].replace("_", "-")
    containing = [id for id in entries() if len(typed) > 2 and typed in id]
    found = get_close_matches(typed, entries(), most, 0.8) + containing
    return [*dict.fromkeys(found or get_close_matches(typed, entries(), most))][:most]


def _entries_in(part: str) -> Iterator[Entry]:
    topic = introduction = ""
    for block in re.split(r"\n{2,}", part.strip()):
        if block.startswith("#"):
            topic, introduction = block.lstrip("# "), ""
        elif block.startswith("| Id |"):
            headings, _, *rows = map(_cells, block.split("\n"))
            for id, severities, *rest in rows:
                cells = {name: cell for name, cell in zip(headings[2:], rest, strict=False) if cell}
                each_once = dict.fromkeys(re.findall(r"\w+", severities))
                yield Entry(id.strip("`"), tuple(each_once), cells, topic, introduction)
        else:
            introduction = introduction or " ".join(block.split())


def _cells(row: str) -> list[str]:
    return [cell.strip().replace("\\|", "|") for cell in _CELL_END.split(row)[1:-1]]
