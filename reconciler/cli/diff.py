"""`slurmcd diff`. Imports are late, since only the live one needs the Kubernetes client."""

import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from reconciler.cli.output import point_to_explain
from reconciler.plan.fold import alone, headline
from reconciler.plan.markdown import as_markdown
from reconciler.plan.model import FleetPlan
from reconciler.plan.rollout import in_stages
from reconciler.plan.text import as_json, as_text, group_as_text, rollout_as_text

_WRITERS = {"text": as_text, "markdown": as_markdown, "json": as_json}


def diff(
    path: Annotated[Path, typer.Argument(help="A repository or a cluster folder.")],
    preflight: Annotated[
        bool, typer.Option(help="Also boot, replay and try the change in the cluster's scratch pod.")
    ] = True,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="REVISION",
            help="Compare with Git and ask no cluster: with the commit at which HEAD left REVISION.",
        ),
    ] = None,
    format: Annotated[
        Literal["text", "markdown", "json"], typer.Option(help="markdown is for a pull request.")
    ] = "text",
) -> None:
    """Show what these files would change, what would restart or be held, and in which order. Changes nothing.

    Prints nothing for a cluster that would not change. Exits 1 if one would be rejected or held, or
    can't be compared.
    """
    if base is None:
        plan = _live_plan(path, preflight, is_shown=format == "text")
    else:
        plan = _offline_plan(path, base)
    if base is None and format == "text":
        print(rollout_as_text(plan.rollout), end="")
    else:
        print(_WRITERS[format](plan), end="", flush=True)
    if format == "text":
        point_to_explain(finding for each in plan.clusters for finding in each.findings)
    if base is not None and format == "text":
        typer.echo(headline(plan), err=True)
    if plan.has_errors:
        raise typer.Exit(1)


def _offline_plan(path: Path, base: str) -> FleetPlan:
    # As for `check`: the collector would take a good part of the time, and find little.
    gc.set_threshold(100_000)
    from reconciler.plan.compare import plan_at

    return plan_at(path, base)


def _live_plan(path: Path, preflight: bool, *, is_shown: bool) -> FleetPlan:
    """Each cluster may take seconds, so it is shown as it comes, and none is folded."""
    from reconciler.sync.diff import diffs_and_turns_at

    diffs, turns = [], []
    for found, turn in diffs_and_turns_at(path, preflight=preflight):
        if found.is_empty:
            typer.echo(f"{found.name}: no changes", err=True)
            continue
        diffs.append(found)
        turns += [turn] if turn else []
        if is_shown:
            print(group_as_text(alone(found)), end="", flush=True)
    return FleetPlan("", diffs, in_stages(turns))
