"""Comparing Slurm's files by what they say, so that editing a comment changes nothing in a cluster.

Only in a file that Slurm itself parses does `#` begin a comment. Any other is compared byte for byte.
"""

from typing import Any

from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFiles

_PARSED = {
    f"{stem}.conf"
    for stem in (
        *("acct_gather", "burst_buffer", "cgroup", "gres", "helpers", "job_container", "knl_generic", "mpi"),
        *("oci", "plugstack", "slurm", "slurmdbd", "topology"),
    )
}


def meanings(files: SlurmFiles) -> dict[str, str | list[str]]:
    """By path: the directives of a file that Slurm parses, and the text of any other."""
    ours = parsed(files)
    return {path: _directives(file.text) if path in ours else file.text for path, file in files.items()}


def without_comments(data: Any, files: SlurmFiles) -> Any:
    """JSON data, such as objects, with only the directives of each extraConf and each copy of such a file."""
    texts = {files[path].text for path in parsed(files)}

    def bare(value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: bare(below, name) for name, below in value.items()}
        if isinstance(value, list):
            return [bare(below, "") for below in value]
        is_parsed = isinstance(value, str) and (
            key == "extraConf" or (value in texts and key.endswith(".conf"))
        )
        return _directives(value) if is_parsed else value

    return bare(data, "")


def parsed(files: SlurmFiles) -> set[str]:
    paths = _PARSED & files.keys()
    for name in [name for name in paths if "include" in files[name].text.lower()]:
        paths.update(path for path in conf.read(files, name).files if path.endswith(".conf"))
    return paths


def _directives(text: str) -> list[str]:
    lines = [conf.split_comment(line)[0].rstrip(" \t\r") for line in text.split("\n")]
    # A blank line matters only where it ends a continued one.
    return [line for last, line in zip(["", *lines], lines, strict=False) if line or last.endswith("\\")]
