"""`slurmcd conformance`. The suite is imported only when it is called, so that --help stays quick."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from conformance.lab.cli import require_extra
from conformance.suite.profiles import PROFILES, Safeguard
from reconciler.cli.output import printable
from reconciler.findings import Trouble

conformance = typer.Typer(name="conformance", add_completion=False, rich_markup_mode=None)
_Folder = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for report.json, junit.xml and index.html.")
]
_DEFAULT_FOLDER = Path("conformance-report")


@conformance.callback(invoke_without_command=True)
def run(
    call: typer.Context,
    slurm: Annotated[
        list[str] | None,
        typer.Option(metavar="RELEASE", help="26.05 (the default) or 24.11. Give it twice for both."),
    ] = None,
    report: _Folder = _DEFAULT_FOLDER,
    only: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="An area, an id or a glob. Repeatable.")
    ] = None,
    without: Annotated[
        list[Safeguard] | None, typer.Option(help="Switch a safeguard off, to see its checks fail.")
    ] = None,
    image: Annotated[str | None, typer.Option(help="Any image with Slurm, in place of the lab's.")] = None,
    profile: Annotated[
        str | None, typer.Option(help=f"{', '.join(PROFILES)}. Default: by the image's name.")
    ] = None,
    operator: Annotated[
        str, typer.Option(metavar="NAME", help="Who runs the pods: native, slinky, managed or MODULE:CLASS.")
    ] = "native",
    kubeconfig: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Use an existing cluster, with --image.")
    ] = None,
    context: Annotated[str | None, typer.Option(help="Use an existing cluster, with --image.")] = None,
    disruptive: Annotated[
        bool,
        typer.Option("--disruptive", help="On an existing cluster, also label Nodes and cause OOM kills."),
    ] = False,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if any check is skipped.")] = False,
    expect_failure: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="Exit 0 if this check fails, and 1 if it does not. Repeatable."),
    ] = None,
) -> None:
    """Prove reconfigure, fallback, topology and OOM behaviour on real Slurm, and write a report."""
    if call.invoked_subcommand:
        return
    require_extra()
    from conformance.lab import images, session, signals
    from conformance.operators import operator_named
    from conformance.reporting.files import write_report, write_schema
    from conformance.reporting.model import Report
    from conformance.suite.catalogue import selected
    from conformance.suite.places import existing_cluster
    from conformance.suite.runner import Request, run_suite

    in_lab, releases = kubeconfig is None and context is None, list(dict.fromkeys(slurm or []))
    _refuse_unless(context != "", "--context", "name a context.")
    _refuse_unless(image != "", "--image", "name an image.")
    _refuse_unless(in_lab or image, "--image", "an existing cluster needs an image that it can pull.")
    _refuse_unless(not image or len(releases) < 2, "--slurm", "an image has one release.")
    _refuse_unless(
        image or {*releases} <= {*images.RELEASES}, "--slurm", "choose 26.05 or 24.11, or --image."
    )
    _refuse_unless(profile is None or profile in PROFILES, "--profile", f"choose {', '.join(PROFILES)}.")
    try:
        chosen = {each.id for each in selected(only or [])}
    except Trouble as trouble:
        raise typer.BadParameter(f"{trouble} {trouble.fix}", param_hint="--only") from None
    try:
        operator_named(operator)
    except Trouble as trouble:
        raise typer.BadParameter(f"{trouble} {trouble.fix}", param_hint="--operator") from None
    for id in expect_failure or []:
        _refuse_unless(id in chosen, "--expect-failure", f"{id!r} is none of the checks that would run.")
    # A folder that can't be written is better found before the minutes that a run takes.
    write_schema(report)
    if in_lab and "SLURMCD_LAB" not in os.environ:
        again = [sys.executable, "-P", "-m", "reconciler", *sys.argv[1:]]
        release = releases[0] if releases and not image else images.RELEASES[0]
        raise typer.Exit(session.run_in_lab(again, release=release))
    signals.unwind_on_signal()
    request = Request(
        image=image,
        profile=profile,
        in_lab=in_lab,
        disruptive=in_lab or disruptive,
        without=without or [],
        only=only or [],
        operator=operator,
    )
    with nullcontext() if in_lab else existing_cluster(kubeconfig, context):
        runs = [run_suite(request, each) for each in releases] or [run_suite(request, None)]
    write_report(Report(runs=runs), report)
    for each in runs:
        print(f"{each.title}: {each.verdict} ({each.tally}) in {each.seconds:.0f} s")
    print(report / "index.html")
    for id in expect_failure or []:
        print(f"{id} was expected to fail.")
    if not all(each.is_as_expected(expect_failure or [], strict=strict) for each in runs):
        raise typer.Exit(1)


def _refuse_unless(condition: object, option: str, advice: str) -> None:
    if not condition:
        raise typer.BadParameter(advice, param_hint=option)


@conformance.command("list")
def list_(format: Literal["text", "markdown"] = "text") -> None:
    """Print every check's id and requirement."""
    require_extra()
    from conformance.suite.catalogue import as_markdown, catalogue

    if format == "markdown":
        print(as_markdown(catalogue()), end="")
    else:
        print("\n".join(f"{each.id}\n    {each.must}" for each in catalogue()))


@conformance.command()
def compare(old: Path, new: Path) -> None:
    """Show what changed between two reports. Exits 1 if anything regressed."""
    from conformance.reporting.compare import changes
    from conformance.reporting.model import read_report

    found = changes(read_report(old), read_report(new))
    regressions = sum(each.is_regression for each in found)
    for each in found:
        print(printable(str(each)))
    print(f"{len(found)} changed, {regressions} regressed.")
    if regressions:
        raise typer.Exit(1)


@conformance.command()
def merge(reports: list[Path], report: _Folder = _DEFAULT_FOLDER) -> None:
    """Join reports into one, with a column for each run."""
    from conformance.reporting.files import write_report
    from conformance.reporting.model import Report, read_report

    write_report(Report(runs=[run for path in reports for run in read_report(path).runs]), report)
    print(report / "index.html")
