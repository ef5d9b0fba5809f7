"""`slurmcd lab`. The lab itself is imported only when it is called, so that --help stays quick."""

from importlib.util import find_spec
from typing import Annotated

import typer

from reconciler.findings import Trouble

app = typer.Typer(
    name="lab", help="Real kind and real Slurm on this machine.", no_args_is_help=True, rich_markup_mode=None
)
_Command = Annotated[list[str], typer.Argument(metavar="-- COMMAND", show_default=False)]
_LEAVE_OPTIONS_TO_COMMAND = {"allow_interspersed_args": False}


def require_extra() -> None:
    if not all(map(find_spec, ("filelock", "pytest", "rattler", "testcontainers", "xdist"))):
        raise Trouble(
            "This command needs the extra slurmcd[lab].", "In slurmcd's checkout, run: pip install '.[lab]'"
        )


@app.command(context_settings=_LEAVE_OPTIONS_TO_COMMAND)
def run(
    command: _Command,
    workers: Annotated[
        int, typer.Option(min=0, max=16, help="Kubernetes nodes beside the control plane.")
    ] = 0,
    slurm: Annotated[str, typer.Option(help="The release to tag :lab, 26.05 or 24.11.")] = "26.05",
) -> None:
    """Run a command with KUBECONFIG, kubectl, kind, helm and docker set for a fresh kind cluster."""
    require_extra()
    from conformance.lab.images import RELEASES
    from conformance.lab.session import run_in_lab

    if slurm not in RELEASES:
        raise typer.BadParameter(f"choose {' or '.join(RELEASES)}.", param_hint="--slurm")
    raise typer.Exit(run_in_lab(command, workers=workers, release=slurm))


@app.command(context_settings=_LEAVE_OPTIONS_TO_COMMAND)
def enter(command: _Command) -> None:
    """Run a command in the lab that is already running."""
    require_extra()
    from conformance.lab.session import enter_lab

    raise typer.Exit(enter_lab(command))
