"""`slurmcd rehearse`: what an upgrade does to this cluster, before anyone makes it."""

import json
import sys
from collections import Counter
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from reconciler.cli.output import point_to_explain
from reconciler.cli.rehearsal_files import diff_between, subjects_at, write_all
from reconciler.cli.rehearsal_pages import as_markdown, as_text, refusal_as_markdown, refusal_as_text
from reconciler.findings import Finding, Refusal, Trouble, first_few
from reconciler.redaction import redact_all
from reconciler.slurm import keys
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.folder import FolderTree
from reconciler.spec.sunk_versions import VERSIONS
from reconciler.upgrade import releases
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.fixing import files_by_cluster, files_of_upgraded, settled
from reconciler.upgrade.live import ENTRY_POINTS, LiveRunner
from reconciler.upgrade.new_layout import in_new_layout
from reconciler.upgrade.products import PRODUCTS, SLINKY, SLURM, SUNK, product_of
from reconciler.upgrade.readable import readable
from reconciler.upgrade.recognition import NOT_READ, misfit, refuse_foreign_files, wrong_start
from reconciler.upgrade.rehearsal import Subject
from reconciler.upgrade.rehearsal import rehearse as rehearsal_of
from reconciler.upgrade.report import Report


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def _release(text: str | None) -> str | None:
    """Takes a whole version too, such as 8.1.1, v7.5.0 or slinky-1.1.2."""
    if text is None:
        return None
    typed = text.lower().removeprefix("v").replace("-v", "-")
    known = [release for product in PRODUCTS for release in product.releases]
    if typed.removesuffix(".x") in known:
        return typed.removesuffix(".x")
    for release in known:
        if "." in release and typed.startswith(f"{release}."):
            return release
    for product in (SLINKY, SLURM):
        if version := next((each for each in product.versions if f"{typed}.".startswith(f"{each}.")), None):
            raise typer.BadParameter(f"use {product.prefix}{version} for {product.name} {version}")
    raise typer.BadParameter(f"choose from {', '.join(known)}")


def _slurm_release(text: str | None) -> str | None:
    if text is not None and text not in keys.RELEASES:
        raise typer.BadParameter(f"choose from {', '.join(keys.RELEASES)}")
    return text


def _option(name: str, help: str) -> object:
    check = _slurm_release if name.startswith("--slurm") else _release
    return typer.Option(name, metavar="RELEASE", callback=check, help=help)


def rehearse(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH",
            exists=True,
            help="A cluster folder, a repository, a manifest, or values files in the order of Helm's -f.",
        ),
    ],
    new: Annotated[str, _option("--to", "Such as 8.3 for SUNK, slinky-1.2 or slurm-26.05.")],
    old: Annotated[str | None, _option("--from", "Today's. By default, as the files say.")] = None,
    format: Annotated[Format, typer.Option(help="markdown is for a pull request.")] = Format.TEXT,
    fix: Annotated[bool, typer.Option("--fix", help="Edit the files to keep today's behaviour.")] = False,
    new_layout: Annotated[
        bool,
        typer.Option("--new-layout", help="With --fix, also move SUNK 7.x's keys to where 8.x has them."),
    ] = False,
    live: Annotated[bool, typer.Option("--live", help="Also run SUNK's upgrade in the lab.")] = False,
    slurm_old: Annotated[str | None, _option("--slurm-from", "With --live, the Slurm image before.")] = None,
    slurm_new: Annotated[str | None, _option("--slurm-to", "With --live, the Slurm image after.")] = None,
) -> None:
    """Say what an upgrade of SUNK, Slinky or Slurm does to this cluster, with a plan and a go or no-go."""
    product = product_of(new)
    if old and product_of(old) is not product:
        message = f"--from is a release of {product_of(old).name}, and --to one of {product.name}"
        raise typer.BadParameter(f"{message}. Rehearse one upgrade at a time")
    if live and product is not SUNK:
        raise typer.BadParameter(f"it runs only SUNK's upgrades, not {product.name}'s", param_hint="--live")
    if not releases.is_upgrade(old or product.releases[0], new):
        raise typer.BadParameter("it must be a later release than the one you come from", param_hint="--to")
    if (slurm_old or slurm_new) and not live:
        raise typer.BadParameter("--slurm-from and --slurm-to need --live")
    if new_layout and not (fix and product is SUNK and not VERSIONS[new].old_layout):
        raise typer.BadParameter("it needs --fix, and SUNK 8.0 or later in --to", param_hint="--new-layout")
    run_live = _live_runner() if live else None
    try:
        reports, refused = _reports(*subjects_at(paths), old, new, fix, new_layout)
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
    if format is Format.TEXT:
        point_to_explain([*refused, *(each for report in reports for each in report.rehearsal.findings)])
    raise typer.Exit(0 if go else 1)


def _reports(
    tree: FolderTree, subjects: list[Subject], old: str | None, new: str, fix: bool, new_layout: bool = False
) -> tuple[list[Report], list[Finding]]:
    """One for each subject that loads, and why the others don't."""
    off_limits = _off_limits(tree, subjects, new) if fix else {}
    shown = Draft(tree)
    draft = in_new_layout(_of_sunk(tree, subjects), tree) if new_layout else shown
    reports, refused = [], []
    others: dict[str, Finding] = {}
    for subject in subjects:
        try:
            # As they were, since the layout tells which release runs them.
            loadable = readable(tree, subject.load)[0] if product_of(new) is SUNK else tree
            spec = subject.load(loadable, product=product_of(new))
            if why := misfit(spec, loadable, product_of(new)):
                if not subject.is_found:
                    raise Refusal(why)
                others[spec.name] = why
                continue
            refuse_foreign_files(spec, loadable)
            report = Report(rehearsal_of(subject, draft, _start_of(subject, spec, old, new, fix), new))
            if fix and any(each.id == NOT_READ for each in spec.findings):
                print(f"{spec.name} is not fixed, since some of its values can't be read.", file=sys.stderr)
            if fix:
                after, rehearsal = settled(
                    subject, draft, report.rehearsal, off_limits.get(subject.folder, ()), new_layout
                )
                report = Report(rehearsal, diff_between(shown, after))
                draft = shown = after
            reports.append(report)
        except Refusal as refusal:
            refused += refusal.findings
    write_all(tree.root, shown)
    if not reports:
        return [], [*refused, *others.values()]
    if others:
        names = first_few([*others], 10)
        print(f"Passed over, since {product_of(new).name} does not run them: {names}.", file=sys.stderr)
    return reports, refused


def _of_sunk(tree: FolderTree, subjects: list[Subject]) -> list[Subject]:
    return [each for each in subjects if not misfit(each.load(tree), tree, SUNK)]


def _off_limits(tree: FolderTree, subjects: list[Subject], new: str) -> dict[str | None, set[str]]:
    """For each cluster's folder, the files that --fix must leave to other clusters."""
    folders = [subject.folder for subject in subjects]
    if None in folders:
        return {}
    if product_of(new) is SUNK:
        return dict.fromkeys(folders, files_of_upgraded(tree, new, folders))
    # These edits fit one cluster: they name its Secrets, or need its slurmdbd or its Slurm.
    read = files_by_cluster(tree)
    readers = Counter(file for files in read.values() for file in files)
    shared = {file for file, count in readers.items() if count > 1}
    return dict.fromkeys(folders, shared)


def _start_of(subject: Subject, spec: ClusterSpec, old: str | None, new: str, fix: bool) -> str:
    own = product_of(new).release_in(spec)
    if old is None:
        return own if releases.is_upgrade(own, new) else releases.previous(new) or new
    # Plain values in the 7.x layout can only be running on 7.x, whatever --from says.
    if subject.folder is None and product_of(new) is SUNK and _layouts_differ(spec, old):
        if fix:
            raise Refusal(wrong_start(spec, old))
        print(f"--from {old} is set aside, since these values have the 7.x layout.", file=sys.stderr)
        return own
    return old


def _layouts_differ(spec: ClusterSpec, old: str) -> bool:
    return spec.sunk_version.old_layout and not VERSIONS[old].old_layout


def _live_runner() -> LiveRunner:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name="live"):
        runner: LiveRunner = entry.load()
        return runner
    raise Trouble("--live needs the extra slurmcd[lab].", "In slurmcd's checkout, run: pip install '.[lab]'")


def _page(reports: list[Report], refused: list[Finding], go: bool, format: Format) -> str:
    if format is Format.JSON:
        findings = dict.fromkeys([*refused, *(each for r in reports for each in r.rehearsal.findings)])
        page: dict[str, object] = {"findings": [each.to_json() for each in findings], "go": go}
        page["complete"] = not any(report.rehearsal.gaps for report in reports)
        return json.dumps(page | {"clusters": [redact_all(report.to_json()) for report in reports]}, indent=2)
    parts = list(map(as_text if format is Format.TEXT else as_markdown, reports))
    if refused:
        parts.append((refusal_as_text if format is Format.TEXT else refusal_as_markdown)(refused))
    return "\n\n".join(parts)
