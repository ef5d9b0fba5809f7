"""`slurmcd rehearse`: what a SUNK upgrade does to this cluster, before anyone makes it."""

import json
import re
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reconciler.cli.rehearsal_files import diff_between, subjects_at, write_all
from reconciler.cli.rehearsal_pages import as_markdown, as_text, refusal_as_markdown, refusal_as_text
from reconciler.findings import Finding, Refusal, Trouble
from reconciler.redaction import redact_all
from reconciler.slurm import keys
from reconciler.spec import sunk_versions
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.folder import FolderTree
from reconciler.upgrade import releases
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import files_of_upgraded, fixed
from reconciler.upgrade.live import ENTRY_POINTS, LiveRunner
from reconciler.upgrade.readable import readable
from reconciler.upgrade.recognition import refuse_foreign_files
from reconciler.upgrade.rehearsal import Subject
from reconciler.upgrade.rehearsal import rehearse as rehearsal_of
from reconciler.upgrade.report import Report


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def _sunk_release(text: str | None) -> str | None:
    """Takes a chart's version, such as 8.1.1 or v7.5.0."""
    if text is None:
        return None
    for release in releases.RELEASES:
        if f"{text.removeprefix('v')}.".startswith(f"{release}."):
            return release
    if given := re.match(r"v?((\d{1,9})\.(\d{1,9}))(?:\.|$)", text):
        number = int(given[2]), int(given[3])
        if (later := sunk_versions.of_chart(*number)) and number < sunk_versions.VERSIONS[later].number:
            why = "as slurmcd has no rules for the step between the two"
            raise typer.BadParameter(f"use {later} for {given[1]}, {why}")
    raise typer.BadParameter(f"choose from {', '.join(releases.RELEASES)}")


def _slurm_release(text: str | None) -> str | None:
    if text is not None and text not in keys.RELEASES:
        raise typer.BadParameter(f"choose from {', '.join(keys.RELEASES)}")
    return text


def _option(name: str, help: str) -> object:
    check = _slurm_release if name.startswith("--slurm") else _sunk_release
    return typer.Option(name, metavar="RELEASE", callback=check, help=help)


def rehearse(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            exists=True,
            help="A cluster folder, a repository, or values files in the order of Helm's -f.",
        ),
    ],
    new: Annotated[str, _option("--to", "The SUNK release to go to.")],
    old: Annotated[str | None, _option("--from", "Today's. By default, as the files say.")] = None,
    format: Annotated[Format, typer.Option(help="markdown is for a pull request.")] = Format.TEXT,
    fix: Annotated[bool, typer.Option("--fix", help="Edit the files to keep today's behaviour.")] = False,
    live: Annotated[bool, typer.Option("--live", help="Also run the upgrade in the lab, with jobs.")] = False,
    slurm_old: Annotated[str | None, _option("--slurm-from", "With --live, the Slurm image before.")] = None,
    slurm_new: Annotated[str | None, _option("--slurm-to", "With --live, the Slurm image after.")] = None,
) -> None:
    """Say what a SUNK upgrade does to this cluster, and end with a plan and a go or no-go."""
    if not releases.is_upgrade(old or releases.RELEASES[0], new):
        raise typer.BadParameter("it must be a later release than the one you come from", param_hint="--to")
    if (slurm_old or slurm_new) and not live:
        raise typer.BadParameter("--slurm-from and --slurm-to need --live")
    run_live = _live_runner() if live else None
    try:
        reports, refused = _reports(*subjects_at(paths), old, new, fix)
    except Refusal as refusal:
        reports, refused = [], refusal.findings
    for index, report in enumerate(reports):
        if run_live and report.go:
            own = report.rehearsal.after.slurm
            reports[index] = replace(
                report, live=run_live(report.rehearsal, slurm_old or own, slurm_new or own)
            )
        elif run_live:
            print(f"{report.rehearsal.after.name} was not run live, since errors remain.", file=sys.stderr)
    go = not refused and all(report.go for report in reports)
    print(_page(reports, refused, go, format))
    raise typer.Exit(0 if go else 1)


def _reports(
    tree: FolderTree, subjects: list[Subject], old: str | None, new: str, fix: bool
) -> tuple[list[Report], list[Finding]]:
    """One for each subject that loads, and why the others don't."""
    folders = [subject.folder for subject in subjects]
    off_limits = files_of_upgraded(tree, new, folders) if fix and None not in folders else set()
    draft, reports, refused = Draft(tree), [], []
    for subject in subjects:
        try:
            loadable = readable(draft, subject.load)[0]
            spec = subject.load(loadable)
            refuse_foreign_files(spec, loadable)
            start = _start_of(subject, spec, old, new)
            if old and start != old:
                print(f"--from {old} is set aside, since these values have the 7.x layout.", file=sys.stderr)
            report = Report(rehearsal_of(subject, draft, start, new))
            if fix:
                before, draft = draft, fixed(subject, draft, report.rehearsal, off_limits)
                report = Report(rehearsal_of(subject, draft, start, new), diff_between(before, draft))
            reports.append(report)
        except Refusal as refusal:
            refused += refusal.findings
    write_all(tree.root, draft)
    return reports, refused


def _start_of(subject: Subject, spec: ClusterSpec, old: str | None, new: str) -> str:
    """Plain values in the 7.x layout can only be running on 7.x, whatever --from says."""
    if releases.is_upgrade(spec.sunk, new) and (old is None or subject.folder is None):
        return spec.sunk
    return old or sunk_versions.previous(new) or new


def _live_runner() -> LiveRunner:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name="live"):
        runner: LiveRunner = entry.load()
        return runner
    raise Trouble("--live needs the extra slurmcd[lab].", "In slurmcd's checkout, run: pip install '.[lab]'")


def _page(reports: list[Report], refused: list[Finding], go: bool, format: Format) -> str:
    if format is Format.JSON:
        findings = dict.fromkeys([*refused, *(each for r in reports for each in r.rehearsal.findings)])
        page = {"findings": [each.to_json() for each in findings], "go": go}
        return json.dumps(page | {"clusters": [redact_all(report.to_json()) for report in reports]}, indent=2)
    parts = list(map(as_text if format is Format.TEXT else as_markdown, reports))
    if refused:
        parts.append((refusal_as_text if format is Format.TEXT else refusal_as_markdown)(refused))
    return "\n\n".join(parts)
