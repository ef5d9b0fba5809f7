"""The `slurmcd` command. A command's module is imported only when it is called, so `check` starts fast."""

import atexit
import gc
import io
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from reconciler.findings import Refusal, Trouble

# Name to "module:function", in the order of --help.
COMMANDS = {
    "init": "reconciler.cli.init:init",
    "import": "reconciler.cli.importing:import_",
    "check": "reconciler.cli.check:check",
    "render": "reconciler.cli.render:render",
    "explain": "reconciler.cli.explain:explain",
    "diff": "reconciler.cli.diff:diff",
    "comment": "reconciler.cli.comment:comment",
    "run": "reconciler.cli.run:run",
    "status": "reconciler.cli.status:status",
    "history": "reconciler.cli.status:history",
    "approve": "reconciler.cli.operate:approve",
    "retry": "reconciler.cli.operate:retry",
    "accept-loss": "reconciler.cli.operate:accept_loss",
    "backup": "reconciler.cli.backup:backup",
    "restore": "reconciler.cli.backup:restore",
    "accept-removals": "reconciler.cli.operate:accept_removals",
    "handover": "reconciler.cli.operate:handover",
    "suspend": "reconciler.cli.operate:suspend",
    "resume": "reconciler.cli.operate:resume",
    "topology": "reconciler.cli.topology:topology",
    "rehearse": "reconciler.cli.rehearse:rehearse",
    "install": "reconciler.cli.install:install",
    "schema": "reconciler.cli.schema:schema",
}


def _plugin_commands() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="slurmcd.commands")}


class _LazyCommands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return [*COMMANDS, *_plugin_commands()]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        reference = COMMANDS.get(cmd_name) or _plugin_commands().get(cmd_name)
        if reference is None:
            return None
        module, _, attribute = reference.partition(":")
        found = getattr(import_module(module), attribute)
        if isinstance(found, typer.Typer):
            return typer.main.get_group(found)
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(cmd_name)(found)
        return typer.main.get_command(single)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.BadParameter as problem:
            # Typer passes on pydantic's wording.
            problem.message = problem.message.removeprefix("Value error, ")
            raise


app = typer.Typer(
    cls=_LazyCommands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # Rich's help shows a flag as if it took a value, and wraps errors in boxes.
    rich_markup_mode=None,
    context_settings={"max_content_width": 120},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"slurmcd {version('slurmcd')}")
        raise typer.Exit


@app.callback()
def slurmcd(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """GitOps for Slurm on Kubernetes: push a commit, and it is live, or you are told what stopped it."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Output quotes the user's files, which are UTF-8 whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    if sys.argv[1:2] == ["check"]:
        # A short run is mostly imports, in which the collector finds nothing, then or at exit.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        app()
    except Refusal as refusal:
        from reconciler.cli.output import findings_as_text, point_to_explain

        print(findings_as_text(refusal.findings), file=sys.stderr)
        point_to_explain(refusal.findings)
        sys.exit(1)
    except Trouble as trouble:
        print(f"slurmcd: {trouble} {trouble.fix}".rstrip(), file=sys.stderr)
        sys.exit(1)
