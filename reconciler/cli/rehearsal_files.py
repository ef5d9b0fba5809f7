"""The files that `slurmcd rehearse` reads, and those that its --fix writes."""

import difflib
import os
import re
import shutil
from pathlib import Path

import typer

from reconciler.cli.output import findings_as_text
from reconciler.findings import Trouble
from reconciler.redaction import redact
from reconciler.spec.folder import FolderTree
from reconciler.spec.locate import locate
from reconciler.upgrade.draft import Draft
from reconciler.upgrade.rehearsal import Subject


def subjects_at(paths: list[Path]) -> tuple[FolderTree, list[Subject]]:
    """Values files are layers of one cluster. Anything else is clusters, each by itself."""
    places = [locate(path) for path in paths]
    root = Path(os.path.commonpath([place.tree.root for place in places]))
    files = [place.tree.root / place.file for place in places if place.file is not None]
    folders = [place.tree.root / folder for place in places for folder in place.folders]
    if files and folders:
        raise typer.BadParameter("give either values files or clusters, not both", param_hint="PATH")

    if misnamed := [finding for place in places for finding in place.misnamed()]:
        typer.echo(findings_as_text(misnamed), err=True)

    def inside(path: Path) -> str:
        return "/".join(path.relative_to(root).parts)

    named = {
        place.tree.root / folder for place in places if place.searched is None for folder in place.folders
    }
    subjects = [Subject(inside(folder), is_found=folder not in named) for folder in dict.fromkeys(folders)]
    return FolderTree(root), subjects or [Subject(files=[inside(file) for file in files])]


def diff_between(old: Draft, new: Draft) -> str:
    """With one line of context, in which passwords are masked."""
    parts = []
    for path in sorted(new.texts):
        before, after = (re.findall(r"[^\n]*\n|[^\n]+", draft.text(path)) for draft in (old, new))
        source = "/dev/null" if old.fingerprint(path) is None else f"a/{path}"
        diff = difflib.unified_diff(before, after, source, f"b/{path}", n=1)
        # The key of a password may lie outside the context.
        whole = "".join(line if line.endswith("\n") else f"{line}\n" for line in diff)
        parts.append(redact(whole, (old.text(path), new.text(path))))
    return "".join(parts)


def write_all(root: Path, draft: Draft) -> None:
    """Every file is written beside its place first, so that a full disk leaves all of them as they were."""
    staged: dict[Path, Path] = {}
    try:
        for path, text in draft.texts.items():
            real = (root / path).resolve()
            if real.exists() and not os.access(real, os.W_OK):
                raise Trouble(f"{path} is read-only, so nothing was changed.", "Make it writable.")
            real.parent.mkdir(exist_ok=True)
            with real.with_name(f".{real.name}.{os.getpid()}").open("xb") as file:
                staged[real] = Path(file.name)
                file.write(text.encode())
            if real.exists():
                shutil.copymode(real, staged[real])
        for real, temporary in staged.items():
            temporary.replace(real)
    except OSError as problem:
        message = f"The fixed files can't be written: {problem.strerror}."
        raise Trouble(message, "Check the folder's permissions and free space.") from None
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
