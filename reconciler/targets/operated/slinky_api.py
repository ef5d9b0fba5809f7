"""Slinky's API group, and how its operator joins its own lines to a Controller's extraConf."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.findings import Finding, Origin, error, warning
from reconciler.render.global_settings import CONFIGLESS
from reconciler.slurm import conf
from reconciler.slurm.files import SlurmFile

API = "slinky.slurm.net/v1beta1"
EXTRA_HEADING = "### EXTRA CONFIG ###"
# From 1.2, extraConf adds to these lists, where before it replaced them.
MERGED_KEYS = ("AuthAltParameters", "AuthInfo", "SlurmctldParameters")
# The operator's ConfigMap holds 1 MiB, its own lines included. Past that it fails, and tells no one.
_MOST_BYTES = 900 * 1024

Lines = Sequence[tuple[str, Origin | None]]


def as_decoded(data: Any) -> Any:
    """The operator can't tell these from a field that is left out. An empty map it can."""
    if isinstance(data, dict):
        return {key: as_decoded(each) for key, each in data.items() if each not in (None, "", [])}
    return list(map(as_decoded, data)) if isinstance(data, list) else data


def size_errors(extra_conf: str, at: Origin) -> list[Finding]:
    if (size := len(extra_conf.encode())) <= _MOST_BYTES:
        return []
    message = f"extraConf would take {size >> 10} KiB, and the limit is {_MOST_BYTES >> 10}."
    return [error("too-large", at, message, "Shorten it, for example with host lists.")]


def include_findings(extra: SlurmFile, mounted: Sequence[str]) -> Iterator[Finding]:
    """`mounted` are the paths at which slurmrestd has volumes of the user's."""
    for line in conf.parse(extra):
        path = posixpath.join(conf.CONF_DIR, line.value)
        is_there = any(f"{path}/".startswith(f"{each.rstrip('/')}/") for each in mounted if each)
        if line.is_include and line.origin and not is_there:
            # Anywhere else, the file may be in the image.
            report = error if path.startswith(f"{conf.CONF_DIR}/") else warning
            message = (
                f"slurmrestd is given slurm.conf alone, and can't start without {path[:200]}. "
                "The operator then sees no job on any node."
            )
            yield report("include-not-on-rest", line.origin, message, "Put the file's lines here.", line.text)


def configless_errors(theirs: str, whole: SlurmFile) -> Iterator[Finding]:
    """`theirs` are the operator's own SlurmctldParameters."""
    line = conf.effective_of(conf.parse(whole)).get("SlurmctldParameters")
    if line and line.origin and CONFIGLESS in theirs and CONFIGLESS not in line.value.lower().split(","):
        message = f"This replaces the operator's list, and without {CONFIGLESS} no worker gets a config."
        yield error("configless-dropped", line.origin, message, f"Add {theirs} to it.", line.text)


def merged_lines(own: Lines, extra: Lines) -> tuple[list[tuple[str, Origin | None]], list[Finding]]:
    """The lines that 1.2 appends: sorted, with the user's options in lower case and its own winning."""
    ours, theirs = (conf.effective_of(conf.parse(SlurmFile.from_lines(each))) for each in (own, extra))
    lines = []
    findings: list[Finding] = []
    for key in MERGED_KEYS:
        line = theirs.get(key)
        if line is None or " " in line.value:
            continue
        options = {_option_name(each): each for each in ours.items(key)}
        for each in theirs.items(key):
            options.setdefault(_option_name(each), each.lower())
        lines.append((f"{key}={','.join(sorted(options.values()))}", line.origin))
        findings += _spoilt_paths(line, set(options.values()))
    return lines, findings


def _option_name(option: str) -> str:
    return option.partition("=")[0].lower()


def _spoilt_paths(line: conf.Directive, kept: set[str]) -> Iterator[Finding]:
    for option in line.value.split(","):
        name, _, value = option.partition("=")
        if line.origin and "/" in value and value != value.lower() and option.lower() in kept:
            message = f"Slinky 1.2 turns {line.key} into lower case, so the path of {name} changes."
            yield warning("path-lower-cased", line.origin, message, "Use a path with no capitals.")
