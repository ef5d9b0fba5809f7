"""`slurmcd diff`."""

from pathlib import Path
from typing import Annotated

import typer

from reconciler.candidate import candidates_at
from reconciler.cli.output import findings_as_text, printable
from reconciler.findings import Refusal, errors_in
from reconciler.kube.client import Clients
from reconciler.kube.shells import Shells
from reconciler.spec.locate import locate
from reconciler.sync.preview import Preview, preview


def diff(path: Annotated[Path, typer.Argument(help="A repository or a cluster folder.")]) -> None:
    """Show what these files would change live, and what would restart or be held. Writes nothing.

    Prints nothing for a cluster that would not change. Exits 1 if one would be rejected or held.
    """
    clients, shells, tree = Clients(), Shells(), locate(path).tree
    stopped = False
    try:
        for candidate in candidates_at(path):
            try:
                found = preview(clients, shells, candidate, tree)
            except Refusal as refusal:
                print(f"{candidate.name}: would be rejected\n{findings_as_text(errors_in(refusal.findings))}")
                stopped = True
                continue
            _show(candidate.name, found)
            stopped |= bool(found.holds)
    finally:
        shells.close()
    if stopped:
        raise typer.Exit(1)


def _show(name: str, found: Preview) -> None:
    if found == Preview():
        typer.echo(f"{name}: no changes", err=True)
        return
    print(f"{name}: would be held" if found.holds else f"{name}:")
    for title, lines in (("Slurm", found.slurm), ("Objects", found.objects), ("Effects", found.effects)):
        if lines:
            print(f"  {title}", *(printable(f"    {line}") for line in lines), sep="\n")
    if found.holds:
        print(findings_as_text(found.holds))
