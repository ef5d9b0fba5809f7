"""Arguments that several commands take."""

import re
from typing import Annotated, Literal

import typer


def check_name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", name):
        raise typer.BadParameter("a cluster's name is up to 40 lower-case letters, digits and inner dashes.")
    return name


def check_new_name(name: str) -> str:
    check_name(name)
    if name[0].isdigit():
        raise typer.BadParameter("it must start with a letter, since it begins the names of Services.")
    return name


Name = Annotated[
    str, typer.Argument(help="The cluster, which is named after its folder.", callback=check_name)
]
NewName = Annotated[str, typer.Argument(help="The cluster, and its folder.", callback=check_new_name)]
Context = Annotated[str | None, typer.Option(help="The kubeconfig context. Default: the current one.")]
Format = Annotated[Literal["text", "json"], typer.Option(help="How to print the result.")]
