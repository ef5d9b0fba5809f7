"""Text in a file or in a `|` block, changed line by line so that the other lines keep their bytes."""

import re
from difflib import SequenceMatcher

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


def lines_of(raw: str) -> list[str]:
    """Each with its own end."""
    return _LINE.findall(raw)


def relined(raw: str, wanted: str, margin: str, newline: str) -> str:
    """`raw` as the file has it, each line after `margin`. `wanted` as it is to be read."""
    kept = lines_of(raw)
    old = [line.rstrip("\r\n").removeprefix(margin) for line in kept]
    new = wanted.rstrip("\n").split("\n") if wanted.strip("\n") else []
    # A block's text leaves out the empty lines at its end.
    end = len(old)
    while end and not old[end - 1].strip():
        end -= 1
    while new and not new[-1].strip():
        new.pop()
    lines = []
    for verb, first, last, new_first, new_last in SequenceMatcher(None, old[:end], new).get_opcodes():
        fresh = [(margin + line if line else "") + newline for line in new[new_first:new_last]]
        lines += kept[first:last] if verb == "equal" else fresh
    lines += kept[end:]
    ended = [line if line.endswith(("\r", "\n")) else line + newline for line in lines]
    # Without a last line break, a block's text has none either.
    is_open = bool(raw) and not raw.endswith(("\r", "\n"))
    return "".join(ended).removesuffix(newline) if is_open else "".join(ended)
