"""`slurmcd check`: static checks that need no Slurm, Docker or cluster."""

import json
import re
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reconciler.checkout import sifted_at
from reconciler.checks.plain import is_plain
from reconciler.cli.output import findings_as_text, point_to_explain, printable
from reconciler.findings import Finding, counted, errors_in, first_few, silenced_note
from reconciler.slurm.keys import DEFAULT_RELEASE, RELEASES
from reconciler.spec.silence import Sifted

_QUOTED = re.compile(r"`[^`]*`(?: \(and \d+ more\))?")
_MOST_PLACES = 8
_EACH_ALONE = "Each values file is checked alone. To layer them, list them in a cluster.yaml's `values`."


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def check(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="PATH",
            exists=True,
            help="A repository, a cluster folder, a values file or a Slurm file. By default, this folder.",
        ),
    ] = None,
    format: Annotated[
        Format, typer.Option(help="github prints annotations for a pull request.")
    ] = Format.TEXT,
    slurm: Annotated[
        str, typer.Option(metavar="RELEASE", help="The Slurm release of plain Slurm files.")
    ] = DEFAULT_RELEASE,
    preflight: Annotated[
        bool, typer.Option("--preflight", help="Also boot each cluster's files on a scratch Slurm.")
    ] = False,
) -> None:
    """Find what Slurm would refuse or get wrong, with the file and line."""
    paths = paths or [Path()]
    if slurm not in RELEASES:
        raise typer.BadParameter(f"choose from {', '.join(RELEASES)}", param_hint="--slurm")
    if preflight and any(map(is_plain, paths)):
        raise typer.BadParameter("it needs a cluster, not a plain Slurm file", param_hint="--preflight")
    if sum(map(_is_values_file, paths)) > 1:
        print(_EACH_ALONE, file=sys.stderr)
    sifted = Sifted.joined(sifted_at(path, slurm, preflight) for path in paths)
    findings, silenced = sifted.shown, len(sifted.silenced)
    # A note that a file has findings is needless where they are shown.
    shown = {each.file for each in findings if each.id != "unchecked-sibling" and Path(each.file) in paths}
    findings = [each for each in findings if each.id != "unchecked-sibling" or each.file not in shown]
    findings = _without_repeats(findings) if format is Format.TEXT else findings
    # It explains all the others.
    findings.sort(key=lambda finding: finding.id != "slinky-values")
    errors = len(errors_in(findings))
    if format is Format.JSON:
        print(
            json.dumps(
                {"findings": [finding.to_json() for finding in findings], "silenced": silenced}, indent=2
            )
        )
    else:
        if findings:
            print(
                findings_as_text(findings) if format is Format.TEXT else "\n".join(map(_annotation, findings))
            )
        point_to_explain(findings if format is Format.TEXT else ())
        warnings = sum(finding.severity == "warning" for finding in findings)
        print(
            f"{counted(errors, 'error')}, {counted(warnings, 'warning')}{silenced_note(silenced)}",
            file=sys.stderr,
        )
    raise typer.Exit(1 if errors else 0)


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """One fault on many lines of a file is shown at the first, with the places of the others."""
    alike: dict[Finding, list[Finding]] = {}
    for each in findings:
        # Warnings that differ in one quoted word, such as an obsolete key's name, are one task.
        kind = _QUOTED.sub("", each.message, count=1) if each.severity == "warning" else each.message
        alike.setdefault(replace(each, line=0, text="", message=kind), []).append(each)
    return [replace(first, message=first.message + _also(first, others)) for first, *others in alike.values()]


def _also(first: Finding, others: list[Finding]) -> str:
    if any(each.message != first.message for each in others):
        places = [f"{''.join(_QUOTED.findall(each.message)[:1])} on line {each.line}" for each in others]
        return f" The same goes for {first_few(places, _MOST_PLACES)}."
    lines = [each.line for each in others if each.line != first.line]
    noun = "lines" if len(lines) > 1 else "line"
    return f" The same goes for {noun} {first_few(lines, _MOST_PLACES)}." if lines else ""


def _is_values_file(path: Path) -> bool:
    return not (path.is_dir() or is_plain(path) or path.name == "cluster.yaml")


def _annotation(finding: Finding) -> str:
    def escape(text: str) -> str:
        return printable(text).replace("%", "%25")

    level = "notice" if finding.severity == "info" else finding.severity
    file = escape(finding.file).replace(":", "%3A").replace(",", "%2C")
    body = "%0A".join(escape(part) for part in (finding.message, finding.fix) if part)
    return f"::{level} file={file},line={finding.line},title={finding.id}::{body}"
