"""`slurmcd backup` and `slurmcd restore`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from reconciler.backup import archive
from reconciler.backup.archive import Manifest, Part
from reconciler.backup.restore import Restore
from reconciler.backup.subject import Subject
from reconciler.backup.take import take
from reconciler.cli.options import Context, Name
from reconciler.cli.output import printable
from reconciler.findings import Trouble
from reconciler.kube.client import Clients
from reconciler.kube.shells import Shells


def backup(
    name: Name,
    file: Annotated[Path, typer.Argument(help="A new file. It will hold secrets.")],
    context: Context = None,
) -> None:
    """Save a cluster's keys, slurmctld's state and the accounting database. Jobs carry on."""
    with closing(Shells()) as shells:
        subject = Subject.named(Clients().get(context), shells, name)
        try:
            manifest = take(subject, file)
        except OSError as why:
            raise Trouble(f"{file} can't be written: {why.strerror}.") from None
    print(_described(manifest))
    if Part.DATABASE not in manifest.parts and "slurmdbd" in subject.conf.value("AccountingStorageType"):
        _say("It lacks the accounting database, which slurmcd does not run. Back that up with its own tools.")
    _say(f"{file} holds the cluster's keys and its users' job scripts. Keep it as you would a root password.")


def restore(
    name: Name,
    file: Annotated[Path, typer.Argument(help="As `backup` wrote it.")],
    only: Annotated[
        list[Part] | None, typer.Option(help="Restore this part. May be repeated. Default: all that it has.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Even if that costs jobs or records that the cluster has now.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only check the file and say what it holds. Needs no Kubernetes.")
    ] = False,
    context: Context = None,
) -> None:
    """Put a backup into a cluster that slurmcd has made. It restarts slurmctld and slurmdbd."""
    with archive.opened(file) as found, closing(Shells()) as shells:
        print(_described(found.manifest), flush=True)
        if check and found.manifest.name != name:
            raise Trouble(printable(f"This is a backup of {found.manifest.name}, not of {name}."))
        if check:
            return
        parts = [part for part in Part if part in (only or found.manifest.parts)]
        Restore(Subject.named(Clients().get(context), shells, name), found, parts, overwrite, _say).run()
    print(f"{name}: restored its {', '.join(parts)}. See `slurmcd status {name}`.")


def _described(manifest: Manifest) -> str:
    lines = [f"{manifest.name} at {manifest.taken_at}, on revision {manifest.revision[:12]}:"]
    for part, each in manifest.parts.items():
        lines.append(f"  {part}{f' of Slurm {each.slurm}' * bool(each.slurm)}: {each.holds}")
    return "\n".join(map(printable, lines))


def _say(progress: str) -> None:
    print(printable(progress), file=sys.stderr)
