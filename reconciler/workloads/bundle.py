"""Slurm's files on their way into a pod: in a ConfigMap for its start, and by a script while it runs."""

import posixpath
import shlex
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import cache
from importlib import resources

from reconciler.digest import digest
from reconciler.render.people import OURS
from reconciler.slurm import conf, programs
from reconciler.slurm.comments import meanings, parsed
from reconciler.slurm.files import SlurmFile, SlurmFiles
from reconciler.workloads import layout
from reconciler.workloads.homes import make_homes

# Workers get these from the controller. A copy in their /etc/slurm would be read first, and go stale.
CONFIGLESS = {"slurm.conf", "cgroup.conf", "gres.conf", "plugstack.conf", "topology.conf", "topology.yaml"}
_NOT_FOR_WORKERS = {*CONFIGLESS, layout.CLEANUP, "slurmdbd.conf"}

_STAND_IN = SlurmFile("#!/bin/sh\n# This pod is older than the script of this name, so it does not run it.\n")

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


def for_old_workers(files: SlurmFiles) -> SlurmFiles:
    """A new script may need the new pod. An old one gets none, but a stand-in where slurm.conf names it."""
    shared, named = _shared(files), [conf.include_path(each.path) for each in programs.on_workers(files)]
    picked = {}
    for path, file in for_workers(files).items():
        if path in shared or _mode(file.text) != "755":
            picked[path] = file
        elif any(fnmatchcase(path, each) for each in named):
            picked[path] = _STAND_IN
    return picked


def _shared(files: SlurmFiles) -> set[str]:
    """What every pod must have as it is now: Slurm's own config, and ours, such as the users."""
    return parsed(files) | {path for path in files if path.startswith(f"{OURS}/")}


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


def write_old_tree(files: SlurmFiles) -> str:
    """For a "$tree" that holds an old worker's files, which stay as they are."""
    return write_tree(files, for_old_workers, unless_there=files.keys() - _shared(files))


def write_tree(files: SlurmFiles, pick: Pick = for_clients, unless_there: Collection[str] = ()) -> str:
    """Shell that writes the files below "$tree". It needs files.sh and `set -e`."""
    folders = sorted({posixpath.dirname(path) for path in pick(files)} - {""})
    lines = [f'mkdir -p "$tree"/{shlex.quote(folder)}' for folder in folders]
    for path, file in pick(files).items():
        place = f'"$tree"/{shlex.quote(path)}'
        write = f"printf %s {shlex.quote(file.text)} >{place}"
        write += f"\nchmod 755 {place}" if _mode(file.text) == "755" else ""
        lines.append(f"if [ ! -e {place} ]; then\n{write}\nfi" if path in unless_there else write)
    lines.append(make_homes(pick(files)))
    return "\n".join(["umask 022", *lines, f'printf %s {digest_of(files, pick)} >"$tree/..digest"'])


def _mode(text: str) -> str:
    return "755" if text.startswith("#!") else "644"
