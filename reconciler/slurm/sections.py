"""A Controller's extraConf, cut at the markers of the block that Crusoe's operator keeps in it."""

import re
from dataclasses import dataclass, replace

from reconciler.slurm.conf import SPACE, Directive, parse
from reconciler.slurm.files import SlurmFile

START = "# ===== USER SECTION ====="
END = "# ===== END USER SECTION ====="

_BANNER = re.compile(r"\s*#\s*THE FOLLOWING SETTINGS ARE AUTOMATICALLY INJECTED\b.*")
_MARKER = re.compile(r"\s*#\s*={3,}(START|END)={3,}\s*")
# Also what a marker becomes when it loses its #, or is joined to its neighbour.
_LIKE_A_MARKER = re.compile(r"={8,}(START|END)\b|\b(START|END)={8,}|SETTINGS ARE AUTOMATICALLY INJECTED")


class DamagedMarkers(Exception):
    """Where the operator's block begins or ends can't be told. The message finishes "extraConf ..."."""


@dataclass(frozen=True)
class Sections:
    user: str
    # From the banner above START to the end of the text. Empty if there is no block.
    kept: str

    @property
    def text(self) -> str:
        return self.user + self.kept

    def with_user(self, user: str) -> "Sections":
        """Nothing in `user` can run on into the first line that is kept."""
        if self.kept and user:
            user = user.removesuffix("\n") + "\n"
            if user[:-1].rpartition("\n")[2].partition("#")[0].rstrip(SPACE).endswith("\\"):
                user += "\n"
        return replace(self, user=user)


def is_marker(line: str) -> bool:
    return bool(_LIKE_A_MARKER.search(line))


def is_user_marker(line: str) -> bool:
    return line.strip() in (START, END)


def split(extra_conf: str) -> Sections:
    """`split(text).text` is `text`, byte for byte."""
    lines = extra_conf.split("\n")
    found = [number for number, line in enumerate(lines) if is_marker(line)]
    if not found:
        return Sections(extra_conf, "")
    kinds = [_kind(lines[number], number + 1) for number in found]
    if kinds not in (["banner", "START", "END"], ["START", "END"]):
        places = ", ".join(f"{kind} on line {n + 1}" for kind, n in zip(kinds[:6], found, strict=False))
        raise DamagedMarkers(f"should have one START marker and then one END, and has: {places}")
    if directives("\n".join(lines[found[0] : found[-2]])):
        raise DamagedMarkers(f"has settings between the banner on line {found[0] + 1} and the START marker")
    cut = sum(len(line) + 1 for line in lines[: found[0]])
    return Sections(extra_conf[:cut], extra_conf[cut:])


def _kind(line: str, number: int) -> str:
    if marker := _MARKER.fullmatch(line):
        return marker[1]
    if _BANNER.fullmatch(line) and "===" not in line:
        return "banner"
    raise DamagedMarkers(f"has a broken marker on line {number}")


def bare(user: str) -> str:
    """A user section as an extra.conf: its lines and comments, without the USER SECTION markers."""
    lines = [line.removesuffix("\r") for line in user.split("\n") if not is_user_marker(line)]
    text = "\n".join(lines).strip("\n")
    return f"{text}\n" if text else ""


def directives(text: str) -> list[Directive]:
    return parse(SlurmFile(text))


def says_the_same(one: str, other: str) -> bool:
    return [line.meaning for line in directives(one)] == [line.meaning for line in directives(other)]
