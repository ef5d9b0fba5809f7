"""Check a Slurm file where it lies on disk, with the files beside it for context."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reconciler.checks.files import check_plain_files
from reconciler.checks.kinds import CHECKED_FILES, UNCHECKED_FILES, is_foreign, kind_by_content, kind_by_name
from reconciler.findings import Finding, Origin, Refusal, counted, error, errors_in, info, warning
from reconciler.slurm.conf import MAX_INCLUDE_DEPTH, effective, read
from reconciler.slurm.files import SlurmFile

MAX_BYTES = 8 * 2**20
_LUA = "job_submit.lua"
_VALUES_SUFFIXES = (".yaml", ".yml", ".json")


def is_plain(path: Path) -> bool:
    """Whether this is one of Slurm's own files, rather than values or a cluster."""
    named = kind_by_name(path.name)
    if path.is_dir():
        return False
    if path.suffix.lower() in _VALUES_SUFFIXES:
        return named == path.name
    if named or ".conf" in map(str.lower, path.suffixes):
        return True
    with suppress(Refusal):
        return kind_by_content(_load(path)) is not None
    return False


def check_plain(path: Path, release: str) -> list[Finding]:
    """What is wrong in this file and its Includes, and what it makes wrong in the files beside it."""
    at, named = Origin(str(path)), kind_by_name(path.name)
    try:
        file = _load(path)
    except Refusal as refusal:
        return refusal.findings
    kind = named or kind_by_content(file, path.name) or "slurm.conf"
    if kind in UNCHECKED_FILES:
        return [
            info("unchecked-file", at, f"This was not checked: slurmcd does not know the keys of {kind}.")
        ]
    # A file of another name may be a part of slurm.conf, which is not expected to be complete.
    name = kind if named or kind != "slurm.conf" else path.name
    main = name if kind == "slurm.conf" else "slurm.conf"
    files = {name: file}
    for other in CHECKED_FILES if named else ():
        # The choice between the topology files is slurm.conf's concern, not theirs.
        if (other, kind) != ("topology.yaml", "topology.conf"):
            _add(files, path.parent, other, path.name[len(kind) :])  # x.conf.old goes with y.conf.old.
    for start in list(files):
        for _ in range(MAX_INCLUDE_DEPTH + 1):
            if not sum(_add(files, path.parent, included) for _, included in read(files, start).missing):
                break
    own = {origin.file for each in read(files, name).files if (origin := files[each].origin(1))}
    found = check_plain_files(files, main, release, at)
    mine, theirs = (
        [each for each in found if each.file in own],
        [each for each in found if each.file not in own],
    )
    if errors_in(mine) and kind != "topology.yaml" and is_foreign(file):
        message = "This is not one of Slurm's files: hardly any line is a Key=value that Slurm knows."
        return [error("not-a-slurm-file", at, message, "Name a slurm.conf, a file beside it, or a cluster.")]
    mine += _missing_lua(files, main, path.parent) if named == "slurm.conf" else []
    if not theirs:
        return mine
    others = {each: text for each, text in files.items() if each != name}
    anyway = {(each.id, each.file, each.line) for each in check_plain_files(others, main, release, at)}

    def is_shown(finding: Finding) -> bool:
        is_caused = (finding.id, finding.file, finding.line) not in anyway
        if finding.severity == "error":
            return is_caused or kind == "slurm.conf"  # Slurm does not run with it, whichever file was named.
        return is_caused and not Path(finding.file).name.startswith("topology")

    apart = [each for each in theirs if not is_shown(each)]
    return [*mine, *filter(is_shown, theirs), *(_notes(apart) if kind == "slurm.conf" else ())]


def _missing_lua(files: dict[str, SlurmFile], main: str, folder: Path) -> list[Finding]:
    conf = effective(files, main)
    line, plugins = conf.get("JobSubmitPlugins"), conf.items("JobSubmitPlugins")
    is_needed = "lua" in plugins or "job_submit/lua" in plugins
    # A slurm.conf that lies alone is a copy, and says nothing of its /etc/slurm.
    if not (line and line.origin and is_needed and len(files) > 1) or os.path.lexists(folder / _LUA):
        return []
    message = f"There is no {_LUA} in this folder, and slurmctld will not start without one."
    return [warning("missing-script", line.origin, message, "Add the script, or take lua out.", line.text)]


def _notes(findings: list[Finding]) -> Iterator[Finding]:
    for file in dict.fromkeys(each.file for each in findings):
        count = counted(sum(each.file == file for each in findings), "warning")
        message = f"This file, which lies beside slurm.conf, has {count} that you don't see here."
        yield info("unchecked-sibling", Origin(file), message, f"Run `slurmcd check {file}`.")


def _add(files: dict[str, SlurmFile], folder: Path, name: str, ending: str = "") -> bool:
    """Findings quote lines, so nothing outside the folder is read, whatever an Include or a link names."""
    if name in files or "\0" in name:
        return False
    path = folder / f"{name}{ending}"
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        return False
    try:
        files[name] = _load(path)
    except Refusal:
        return False
    return True


def _load(path: Path) -> SlurmFile:
    def refuse(cause: str, fix: str) -> Refusal:
        return Refusal(error("unreadable-file", Origin(str(path)), f"The file can't be read: {cause}.", fix))

    try:
        if not path.is_file():
            raise refuse("it is not a regular file", "Check the path.")
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as why:
        raise refuse(str(why.strerror), "Check the path and its permissions.") from None
    if len(data) > MAX_BYTES:
        raise refuse(f"it is over {MAX_BYTES // 2**20} MiB", "Shorten it with host lists.")
    if b"\0" in data:
        raise refuse("it holds NUL bytes, as UTF-16 text does", "Save it as UTF-8.")
    return SlurmFile.from_user(str(path), data.decode(errors="replace"))
