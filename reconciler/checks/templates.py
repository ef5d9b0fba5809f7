"""Templates that were never filled in. One message says so, in place of one for each line."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from reconciler.checks.report import Problem, Report
from reconciler.redaction import is_secret_key
from reconciler.slurm.conf import Directive, split_comment
from reconciler.slurm.files import SlurmFile, SlurmFiles

# Whose syntax it is. No one means these as a value, so they are reported even where Slurm takes them.
_PLAIN_MARKS = {
    "Jinja": r"\{%|^\s*\{#",
    "Go": r"\{\{-?\s*(?:[.$]|(?:range|if|end|include|toYaml)\b)",
    "Jinja or Go": r"\{\{",
    "ERB or Puppet": r"<%",
    "envsubst or Terraform": r"\$\{\w|%\{\s*(?:for|if|end)",
    "Autoconf or CMake": r"(?<![\w.])@[A-Za-z_]\w+@(?!\w+\.)",
}
# These count only on a line that Slurm refuses.
_POSSIBLE_MARKS = {
    "a shell or envsubst": r"(?:^\s*+|=[^\s=$]*+)\$[A-Za-z_(]",
    "Python": r"[=\s]\{\w+\}|^\{\w+\}|%\(\w+\)[sd]",
    "a script with placeholders": r"<[A-Za-z][\w -]*>|\b__[A-Z][A-Z0-9_]*__|%%?[A-Z][A-Z_]+%|@[A-Z_]+@",
}
_MARKS = {name: re.compile(pattern) for name, pattern in (_PLAIN_MARKS | _POSSIBLE_MARKS).items()}
_ANY_MARK = re.compile(r"[{$@<%]|__")
_FOR_A_SHELL = ("interactivestepoptions", "sallocdefaultcommand")


class _Mark(NamedTuple):
    syntax: str
    at: Directive


def fold_templates(report: Report, files: SlurmFiles) -> None:
    """Replaces the findings that come of a template's marks."""
    marks: dict[str, list[_Mark]] = {}
    for name, file in files.items():
        for mark in _marks(name, file):
            marks.setdefault((mark.at.origin or report.fallback).file, []).append(mark)
    for path, found in marks.items():
        refused = {each.line for each in report.findings if each.file == path and each.severity == "error"}
        plain = [each for each in found if each.syntax in _PLAIN_MARKS]
        breaking = [each for each in found if each.at.origin and each.at.origin.line in refused]
        if breaking:
            report.findings = [each for each in report.findings if each.file != path]
            syntax = min(plain or breaking, key=lambda each: list(_MARKS).index(each.syntax)).syntax
            first = (plain or [each for each in found if each.syntax == syntax])[0]
            message = f"This is a template for {syntax}, which Slurm can't read until it is filled in."
            fix = "Fill it in with the tool that it was written for, and check the file that comes out."
            report.add(first.at, Problem("template", "error", message, fix))
        elif plain and not report.patched_keys:  # Helm may yet fill in SUNK's values.
            lines = {each.at.origin.line for each in plain if each.at.origin}
            report.findings = [
                each for each in report.findings if each.file != path or each.line not in lines
            ]
            message = f"This looks like a template for {plain[0].syntax}. Slurm would take it as it stands."
            report.warning("template", plain[0].at, message, "Write the real value in its place.")


def breaks_as_template(report: Report, name: str, file: SlurmFile) -> bool:
    return any(report.is_refused(mark.at) for mark in _marks(name, file))


def _marks(name: str, file: SlurmFile) -> Iterator[_Mark]:
    for number, (text, origin) in enumerate(file.lines() if _ANY_MARK.search(file.text) else (), 1):
        content, comment = split_comment(text[:2000])
        key = content.partition("=")[0].strip()
        # A password may hold anything, and srun's options name $SHELL.
        if origin is None or is_secret_key(key) or key.lower() in _FOR_A_SHELL:
            continue
        if syntax := next(
            (each for each, mark in _MARKS.items() if mark.search(content + comment[:1])), None
        ):
            yield _Mark(syntax, Directive("", "", (), number, origin, text.removesuffix("\r"), file=name))
