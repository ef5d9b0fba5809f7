"""`slurmcd init`."""

from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from reconciler.cli.options import NewName
from reconciler.findings import Trouble


def starter_files() -> dict[str, str]:
    folder = resources.files(__package__).joinpath("starter")
    return {each.name: each.read_text(encoding="utf-8") for each in folder.iterdir()}


def init(
    name: NewName,
    path: Annotated[Path, typer.Option(help="The folder that holds the clusters.")] = Path("clusters"),
) -> None:
    """Start a cluster's spec: a controller and two workers, which run in the lab as they are."""
    folder = path / name
    try:
        folder.mkdir(parents=True)
        for file, text in starter_files().items():
            (folder / file).write_text(text, encoding="utf-8")
    except FileExistsError:
        raise Trouble(f"{folder} exists already.", "Choose another name.") from None
    except OSError as cause:
        raise Trouble(f"{folder} can't be written: {cause.strerror}.") from None
    print(folder)
    typer.echo(f"Edit its values.yaml, run `slurmcd check {folder}`, then commit and push.", err=True)
