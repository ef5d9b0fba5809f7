"""A rehearsal's report as text for a terminal, or as Markdown for a pull request."""

import re
from collections.abc import Iterator

from reconciler.cli.output import findings_as_text, printable
from reconciler.findings import Finding
from reconciler.upgrade.report import Report, Section

# A cell that is wider than this does not push the rest of its column out.
_WIDEST = 44
_REFUSED = "NO-GO: these files can't be rehearsed."
_MARKUP = re.compile(r"`[A-Za-z %'-]+`|[\\`*_\[\]<>|&~#@!$]")


def as_text(report: Report) -> str:
    parts = [printable(report.title), *("\n".join(_text(each)) for each in report.sections()), report.verdict]
    return "\n\n".join(parts)


def as_markdown(report: Report) -> str:
    parts = [f"## {_escaped(report.title)}"]
    for section in report.sections():
        parts += [f"### {_escaped(section.title)}", *_markdown(section)]
    return "\n\n".join([*parts, f"**{report.verdict}**"])


def refusal_as_text(findings: list[Finding]) -> str:
    return f"{findings_as_text(findings)}\n\n{_REFUSED}"


def refusal_as_markdown(findings: list[Finding]) -> str:
    return "\n\n".join([*_markdown(Section("", findings=findings)), f"**{_REFUSED}**"])


def _text(section: Section) -> Iterator[str]:
    yield f"{printable(section.title)}:"
    if section.findings:
        yield findings_as_text(section.findings)
    for number, line in enumerate(section.lines, 1):
        yield f"  {f'{number}. ' if section.numbered else ''}{printable(line)}"
    rows = [[printable(cell) for cell in row] for row in section.table]
    widths = [max(min(len(cell), _WIDEST) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
    if section.code:
        yield _code(section.code)


def _markdown(section: Section) -> Iterator[str]:
    if section.findings:
        rows = [
            (each.severity, each.id, f"{each.file}:{each.line}", each.message, each.fix)
            for each in section.findings
        ]
        yield _table([("Severity", "Id", "Where", "What", "What to do"), *rows])
    if section.lines:
        numbered = enumerate(section.lines, 1)
        yield "\n".join(f"{f'{n}.' if section.numbered else '-'} {_escaped(line)}" for n, line in numbered)
    if section.table:
        yield _table(section.table)
    if section.code:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", section.code))])
        yield f"{fence}{section.language}\n{_code(section.code)}\n{fence}"


def _table(rows: list[tuple[str, ...]]) -> str:
    lines = [f"| {' | '.join(map(_escaped, row))} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def _escaped(text: str) -> str:
    """No markup, HTML or mention, but for a plain command in backquotes and an underscore inside a word."""

    def escape(mark: re.Match[str]) -> str:
        around = mark.string[max(mark.start() - 1, 0) : mark.end() + 1]
        if len(mark[0]) > 1 or re.fullmatch("[A-Za-z0-9]_[A-Za-z0-9]", around):
            return mark[0]
        return "@&#8203;" if mark[0] == "@" else f"\\{mark[0]}"

    return _MARKUP.sub(escape, printable(text))


def _code(text: str) -> str:
    lines = text.replace("\r\n", "\n").replace("\ufeff", "").removesuffix("\n").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines)
