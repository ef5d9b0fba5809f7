"""Slurm's files on their way into a pod: in a ConfigMap for its start, and by a script while it runs."""

import posixpath
import shlex
from collections.abc import Callable
from functools import cache
from importlib import resources

from reconciler.digest import digest
from reconciler.slurm.comments import meanings
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.workloads import layout

# Workers get these from the controller. A copy in their /etc/slurm would be read first, and go stale.
CONFIGLESS = {"slurm.conf", "cgroup.conf", "gres.conf", "plugstack.conf", "topology.conf", "topology.yaml"}
_NOT_FOR_WORKERS = {*CONFIGLESS, layout.CLEANUP, "slurmdbd.conf"}

# Chooses the files that one kind of pod has.
Pick = Callable[[SlurmFiles], SlurmFiles]


@cache
def script(name: str) -> str:
    return resources.files(__package__).joinpath("scripts", name).read_text(encoding="utf-8")


@cache
def script_names() -> list[str]:
    found = resources.files(__package__).joinpath("scripts").iterdir()
    return sorted(each.name for each in found if each.name.endswith(".sh"))


def for_workers(files: SlurmFiles) -> SlurmFiles:
    return {path: file for path, file in files.items() if path not in _NOT_FOR_WORKERS}


def for_clients(files: SlurmFiles) -> SlurmFiles:
    """What the controller and the login pods have. slurmdbd.conf goes in slurmdbd's own template."""
    return {path: file for path, file in files.items() if path != "slurmdbd.conf"}


def digest_of(files: SlurmFiles, pick: Pick = for_clients) -> str:
    """`files` is all of them, since slurm.conf tells which of the others Slurm parses."""
    picked = pick(files)
    return digest({path: meaning for path, meaning in meanings(files).items() if path in picked})


def config_map_data(files: SlurmFiles) -> dict[str, str]:
    """A ConfigMap has no folders, and naming its keys in the pod would restart it for each new file."""
    data, index = {}, []
    for path in sorted(for_clients(files)):
        is_plain = "/" not in path and not path.startswith(("slurmcd.", ".."))
        key = path if is_plain else f"slurmcd.{digest(path)[:8]}.{posixpath.basename(path)[-200:]}"
        scope = "controller" if path in _NOT_FOR_WORKERS else "everywhere"
        data[key] = files[path].text
        index.append(f"{scope} {_mode(files[path].text)} {key} {path}\n")
    return data | {
        "slurmcd.index": "".join(index),
        "slurmcd.controller": digest_of(files),
        "slurmcd.everywhere": digest_of(files, for_workers),
    }


def files_in(data: dict[str, str]) -> SlurmFiles:
    """The reverse of `config_map_data`. Raises KeyError or ValueError for data that was edited."""
    index = (line.split(" ", 3) for line in data["slurmcd.index"].splitlines())
    return {path: SlurmFile(data[key]) for _, _, key, path in index}


def write_tree(files: SlurmFiles, pick: Pick = for_clients) -> str:
    """Shell that writes the files below "$tree". It needs files.sh and `set -e`."""
    folders = sorted({posixpath.dirname(path) for path in pick(files)} - {""})
    lines = [f'mkdir -p "$tree"/{shlex.quote(folder)}' for folder in folders]
    for path, file in pick(files).items():
        lines.append(f'printf %s {shlex.quote(file.text)} >"$tree"/{shlex.quote(path)}')
        if _mode(file.text) == "755":
            lines.append(f'chmod 755 "$tree"/{shlex.quote(path)}')
    return "\n".join(["umask 022", *lines, f'printf %s {digest_of(files, pick)} >"$tree/..digest"'])


def _mode(text: str) -> str:
    return "755" if text.startswith("#!") else "644"
