"""`slurmcd import`."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from reconciler.candidate import candidate_in
from reconciler.cli.manifests import as_yaml
from reconciler.cli.options import Context, Name
from reconciler.cli.output import findings_as_text, point_to_explain, printable
from reconciler.findings import Origin, Refusal, Trouble, errors_in
from reconciler.importing.controller import from_controller
from reconciler.importing.folder import Folder
from reconciler.importing.result import Imported
from reconciler.importing.slurm_conf import from_slurm_conf
from reconciler.importing.values import from_values
from reconciler.slurm.keys import DEFAULT_RELEASE, RELEASES
from reconciler.spec.folder import FolderTree
from reconciler.spec.locate import locate
from reconciler.spec.memory import MemoryTree
from reconciler.spec.settings import CHOICES, MAX_NAMESPACE, is_dns_label
from reconciler.spec.silence import sift_plain
from reconciler.spec.text import read_text

_VALUES = (".yaml", ".yml", ".json")


def import_(
    name: Name,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="A slurm.conf, values in the order of merging, or a manifest. With none, a live Controller.",
        ),
    ] = None,
    controller: Annotated[str | None, typer.Option(help="Default: the namespace's only one.")] = None,
    namespace: Annotated[str | None, typer.Option(help="The cluster's. Default: NAME.")] = None,
    context: Context = None,
    slurm: Annotated[str | None, typer.Option(metavar="RELEASE", help="The Slurm release to run.")] = None,
    path: Annotated[Path, typer.Option(help="The folder that holds the clusters.")] = Path("clusters"),
    release: Annotated[str | None, typer.Option(help="Slinky's Helm release, to keep its names.")] = None,
    slinky: Annotated[str | None, typer.Option(metavar="RELEASE", help="That of Slinky's chart.")] = None,
) -> None:
    """Start a spec from a live Controller, a slurm.conf or values, and list what was left out."""
    if slurm not in (None, *RELEASES):
        raise typer.BadParameter(f"choose from {', '.join(RELEASES)}", param_hint="--slurm")
    if slinky not in (None, *CHOICES["slinky"]):
        raise typer.BadParameter(f"choose from {', '.join(CHOICES['slinky'])}", param_hint="--slinky")
    are_values = bool(files) and all(file.suffix.lower() in _VALUES for file in files or ())
    if files and (controller or ((namespace or context) and not are_values)):
        raise typer.BadParameter("give files or a live Controller, and not both.")
    if (release or slinky) and not are_values:
        raise typer.BadParameter("--release and --slinky are for the values of Slinky's chart.")
    if namespace is not None and not is_dns_label(namespace, MAX_NAMESPACE):
        raise typer.BadParameter("it is not the name of a namespace", param_hint="--namespace")
    folder = path / name
    if os.path.lexists(folder):
        raise Trouble(f"{folder} exists already.", "Choose another name.")
    if not files:
        imported = _live(namespace or name, controller, context, slurm)
    elif are_values:
        chosen = {"context": context, "namespace": namespace, "release": release, "slinky": slinky}
        imported = _values(files, slurm, chosen)
    else:
        imported = _slurm_conf(name, files, slurm)
    texts = {
        file: each if isinstance(each, str) else _yaml(each, imported.comments.get(file, []))
        for file, each in imported.files.items()
    }
    candidate = candidate_in(MemoryTree({f"{name}/{file}": text for file, text in texts.items()}), name)
    checked = candidate.silence.sift(candidate.findings).shown
    _write(folder, texts)
    print(folder)
    remarks = sorted(
        sift_plain((), [*imported.findings]).shown, key=lambda each: (each.severity, each.file, each.line)
    )
    if found := [*remarks, *(replace(each, file=str(path / each.file)) for each in checked)]:
        print(findings_as_text(found), file=sys.stderr)
        point_to_explain(found)
    step = "Correct the errors above" if errors_in(checked) else "Read it through"
    print(f"{step}, run `slurmcd diff {folder}`, then commit and push.", file=sys.stderr)


def _values(files: list[Path], slurm: str | None, chosen: dict[str, str | None]) -> Imported:
    texts = []
    for file in files:
        with _folder_of(file) as (tree, inside):
            texts.append((str(file), read_text(tree, inside)))
    return from_values(texts, slurm, locate(files[-1]).tree, **chosen)


def _slurm_conf(name: str, files: list[Path], slurm: str | None) -> Imported:
    if len(files) > 1:
        raise typer.BadParameter("give slurm.conf alone: the files beside it are found.")
    with _folder_of(files[0]) as (tree, inside):
        suffix = inside.partition("slurm.conf")[2]
        folder = Folder(tree, lambda each: str(files[0].parent / each), suffix)
        return from_slurm_conf(folder, inside, name, slurm or DEFAULT_RELEASE)


@contextmanager
def _folder_of(file: Path) -> Iterator[tuple[FolderTree, str]]:
    real = file.resolve()
    try:
        yield FolderTree(real.parent), real.name
    except Refusal as refusal:
        raise Refusal(
            *(replace(each, file=str(file)) if each.file == real.name else each for each in refusal.findings)
        ) from None


def _live(namespace: str, name: str | None, context: str | None, slurm: str | None) -> Imported:
    from reconciler.kube.client import Clients
    from reconciler.targets.operated.discovery import find_controller

    try:
        found = find_controller(Clients().get(context), namespace, name, Origin(namespace))
    except Refusal as refusal:
        raise Trouble(refusal.findings[0].message, "See --controller, --namespace and --context.") from None
    return from_controller(found, context, slurm)


def _yaml(data: dict[str, Any], comment: list[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in comment) + as_yaml(
        [_with_numbers(data)]
    ).removeprefix("---\n")


def _with_numbers(data: Any) -> Any:
    """Unquoted, as people write them, where Helm prints them back as they are."""
    if isinstance(data, dict):
        return {key: _with_numbers(each) for key, each in data.items()}
    return int(data) if isinstance(data, str) and re.fullmatch("0|[1-9][0-9]{0,5}", data) else data


def _write(folder: Path, texts: Mapping[str, str]) -> None:
    """All or nothing: the folder gets its name only once it is whole."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".import-") as scratch:
            draft = Path(scratch, folder.name)
            for name, text in texts.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_text(text, encoding="utf-8")
            draft.rename(folder)
    except OSError as cause:
        raise Trouble(f"{folder} can't be written: {cause.strerror}.") from None
