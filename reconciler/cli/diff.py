"""`slurmcd diff`."""

from pathlib import Path
from typing import Annotated

import typer

from reconciler.cli.output import findings_as_text, printable
from reconciler.sync.diff import Diff, diffs_at


def diff(
    path: Annotated[Path, typer.Argument(help="A repository or a cluster folder.")],
    preflight: Annotated[
        bool, typer.Option(help="Also boot, replay and try the change in the cluster's scratch pod.")
    ] = True,
) -> None:
    """Show what these files would change live, and what would restart or be held. Changes nothing.

    Prints nothing for a cluster that would not change. Exits 1 if one would be rejected or held, or
    can't be compared.
    """
    stopped = False
    for found in diffs_at(path, preflight=preflight):
        _show(found)
        stopped |= found.is_stopped
    if stopped:
        raise typer.Exit(1)


def _show(found: Diff) -> None:
    if found == Diff(found.name):
        typer.echo(f"{found.name}: no changes", err=True)
        return
    verdicts = {
        " would be rejected": found.errors,
        " would be held": found.holds,
        " can't be compared": [found.trouble] if found.trouble else [],
    }
    verdict = next((words for words, causes in verdicts.items() if causes), "")
    print(f"{found.name}:{verdict}")
    for title, lines in (("Slurm", found.slurm), ("Objects", found.objects), ("Effects", found.effects)):
        if lines:
            print(f"  {title}", *(printable(f"    {line}") for line in lines), sep="\n")
    if findings := [*(each for some in verdicts.values() for each in some), *found.notes]:
        print(findings_as_text(findings))
