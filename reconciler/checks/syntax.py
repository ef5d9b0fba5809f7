"""Lines that Slurm can't read, and lines of which it reads less than the user wrote."""

import re
import unicodedata
from collections.abc import Mapping

from reconciler.checks.report import Problem, Report, quote
from reconciler.slurm.conf import SPACE, Directive, split_comment
from reconciler.slurm.files import SlurmFile
from reconciler.slurm.keys import Key

CONFLICT_MARKER = re.compile(r"(?:<{7}|={7}|>{7}|\|{7})(?:\s|$)")
_CHARACTER_NAMES = {
    "\ufeff": "a byte order mark",
    "\r": "a carriage return that ends no line",
    "\x1b": "a terminal's escape code",
}
_ASSIGNMENT = re.compile(r"(?<!\w)(\w++)=\S")
_BANNER_END = re.compile(r"\w.*[-=*#~]{3}\s?$")


def invisible_character(text: str) -> Problem | None:
    for character in text:
        if not character.isprintable() and character not in "\t\n\f\v":
            name = _CHARACTER_NAMES.get(character) or unicodedata.name(character, "a control code").lower()
            message = (
                f"The line holds U+{ord(character):04X} ({name}), which Slurm takes as part of the text."
            )
            fix = "Retype the line, and save as UTF-8 with no byte order mark, and LF or CRLF line ends."
            return Problem("invisible-character", "error", message, fix)
    return None


def conflict_marker() -> Problem:
    return Problem(
        "conflict-marker",
        "error",
        "This line is a Git conflict marker, left by an unfinished merge.",
        "Keep one side, and remove the markers.",
    )


def why_unreadable(directive: Directive) -> Problem:
    """The cause, for a line with text that is no `Key=value` pair."""
    rest = directive.rest
    last_value = directive.pairs[-1][1]
    if CONFLICT_MARKER.match(directive.text):
        return conflict_marker()
    if invisible := invisible_character(
        "".join(split_comment(t)[0].strip(SPACE) for t in directive.text.split("\n"))
    ):
        return invisible
    if empty := re.fullmatch(r"([\w.]+)\s*=", rest):
        fix = 'Give it a value, write "" for an empty one, or remove it.'
        return Problem("empty-value", "error", f"{quote(empty[1])} has no value.", fix)
    if directive.is_include:
        cause, fix = "Include takes one path, with no spaces in it", "Give each file its own Include line."
    elif not directive.key and re.match(r"include\s", rest, re.IGNORECASE):
        cause, fix = "Include works only at the very start of a line", "Remove the indentation."
    elif not directive.key and re.match(r"[\w.]+\s*:", rest):
        cause, fix = "this is YAML's way to write a setting", "Write Key=value."
    elif last_value.endswith(",") or (directive.key and rest.startswith(",")):
        return space_in_list()
    elif directive.key:
        cause = f"a space ends a value, so {quote(rest)} is left over"
        fix = "Put the value in straight double quotes, or start a comment with #."
    else:
        cause, fix = "it is not of the form Key=value", "Correct it, or start it with # if it is a comment."
    return Problem("bad-syntax", "error", f"Slurm can't read this line: {cause}.", fix)


def space_in_list() -> Problem:
    fix = "Remove the spaces round the commas, and don't indent a continued line."
    return Problem("bad-syntax", "error", "Slurm can't read this line: a space ends a list.", fix)


def check_dropped_text(report: Report, directive: Directive, key: Key) -> None:
    """What the user typed in a line that Slurm reads, but Slurm leaves out."""
    if directive.operator:
        message = f"Slurm reads {directive.operator}= as a plain =, so this replaces any earlier value."
        report.warning("operator-ignored", directive, message, "Write the whole value after =.")
    for typed in directive.text.split("\n"):
        content, comment = split_comment(typed)
        touching = content[-1:] not in SPACE and comment[1:2] not in SPACE
        if key.type not in ("u16", "u32", "u64", "bool") and (
            touching or (comment and content.count('"') % 2)
        ):
            message = "A # starts a comment even inside a value or quotes, so the value is cut short there."
            fix = "Write \\# to keep it, or put a space before a real comment."
            report.warning("value-cut-by-comment", directive, message, fix)
        if "\\" in re.sub(r"\\[\\#]", "", content).rstrip(SPACE).removesuffix("\\"):
            message = "Slurm drops a backslash from a value, and \\n starts no new line."
            report.warning("backslash-dropped", directive, message, "Write \\\\ to keep it.")


def check_comments(report: Report, file: SlurmFile, keys: Mapping[str, Key]) -> None:
    """Directives that ended up inside a comment when a line break was lost."""
    for number, (text, origin) in enumerate(file.lines(), 1):
        comment = split_comment(text)[1]
        if "=" in comment and (key := _swallowed_key(comment[:2000], keys)):
            message = f"{key} is inside a comment, where Slurm ignores it. A line break seems to be missing."
            fix = "Start a new line before it. In YAML, write the block with | rather than >."
            report.warning("directive-in-comment", Directive("", "", (), number, origin, text), message, fix)


def _swallowed_key(comment: str, keys: Mapping[str, Key]) -> str | None:
    """Commented-out settings and prose that mentions one are common, and must not count."""
    settings = []
    for match in _ASSIGNMENT.finditer(comment):
        before = comment[: match.start()]
        if key := keys.get(match[1].lower()):
            if before.endswith("\r") or _BANNER_END.search(before[-80:]):
                return key.name
            settings.append(match)
            continue
        ends_prose = re.search(r"\w\s+$", before[-80:]) and re.fullmatch(r"\S*\s*", comment[match.end() :])
        if ends_prose and (glued := key_at_end(match[1], keys)):
            return glued
    if len(settings) > 1 and not any(keys[match[1].lower()].type == "line" for match in settings):
        first, second = settings[-2:]
        between = comment[first.end() : second.start()]
        if re.search(r"\w", comment[: first.start()]) and re.fullmatch(r"[^\s,;]*\s", between):
            return keys[first[1].lower()].name
    return None


def key_at_end(word: str, keys: Mapping[str, Key]) -> str | None:
    """The longest key that the word ends with. Only a capital shows where a glued key starts."""
    word = word[-40:]
    for start, character in enumerate(word):
        if character.isupper() and (key := keys.get(word[start:].lower())):
            return key.name
    return None
