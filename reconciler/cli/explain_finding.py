"""`slurmcd explain ID`: a finding's row of the catalogue, for a terminal or as JSON."""

import json
import posixpath
import re
import textwrap

from reconciler.catalogue.entries import Entry, entries, id_in, nearest
from reconciler.cli.output import printable
from reconciler.findings import Trouble
from reconciler.spec.silence import can_be_silenced

_WIDTH = 100
_LINK = re.compile(r"\[([^\]]*)\]\(([^)\s]+)\)")
_PAGE = "docs/reference/findings.md"
_OF_A_KEY = "To trace a key of a cluster, give both: slurmcd explain NAME KEY."


def explain_finding(typed: str, format: str) -> None:
    if (entry := entries().get(id := id_in(typed))) is None:
        near = ", ".join(nearest(id, 5))
        fix = f"Did you mean {near}?" if near else "An id stands in brackets at the end of each message."
        raise Trouble(printable(f"No finding has the id {typed[:60]!r}."), f"{fix} {_OF_A_KEY}")
    print(json.dumps({"finding": _as_json(entry)}, indent=2) if format == "json" else _as_text(entry))


def _as_text(entry: Entry) -> str:
    parts = [f"{entry.id}: {' or '.join(entry.severities)} ({entry.topic})"]
    # One that only says where to look is left to the list of pages.
    if len(introduction := _plain(entry.introduction)) > 100:
        parts.append(_wrapped(introduction, ""))
    cells = _cells(entry) | {"To silence it": _way_to_silence(entry)}
    parts += [f"{heading}:\n{_wrapped(text, '  ')}" for heading, text in cells.items()]
    return "\n\n".join([*parts, "\n  ".join(["In slurmcd's manual:", *_pages(entry)])])


def _as_json(entry: Entry) -> dict[str, object]:
    return {
        "id": entry.id,
        "severities": entry.severities,
        "topic": entry.topic,
        "text": _cells(entry),
        "canBeSilenced": can_be_silenced(entry.id),
        "pages": _pages(entry),
    }


def _cells(entry: Entry) -> dict[str, str]:
    return {_plain(heading): _plain(text) for heading, text in entry.cells.items()}


def _way_to_silence(entry: Entry) -> str:
    if not can_be_silenced(entry.id):
        return "It can't be silenced."
    only = " Where it is an error, it can't be silenced." * ("error" in entry.severities)
    # The no-break spaces keep what is to be copied on one line.
    comment, key = (
        each.replace(" ", "\xa0") for each in (f"`# slurmcd: ignore {entry.id}`", f"`ignore: [{entry.id}]`")
    )
    return f"Put {comment} on its line, or {key} in cluster.yaml.{only}"


def _pages(entry: Entry) -> list[str]:
    links = [link for text in (*entry.cells.values(), entry.introduction) for _, link in _LINK.findall(text)]
    pages = [
        _PAGE + link if link.startswith("#") else posixpath.normpath(posixpath.join(_PAGE, "..", link))
        for link in links
        if "://" not in link
    ]
    return [*dict.fromkeys(pages)] or [_PAGE]


def _plain(markdown: str) -> str:
    return _LINK.sub(r"\1", markdown)


def _wrapped(text: str, indent: str) -> str:
    lines = textwrap.wrap(text, _WIDTH - len(indent), break_long_words=False, break_on_hyphens=False)
    return "\n".join(indent + line.replace("\xa0", " ") for line in lines)
