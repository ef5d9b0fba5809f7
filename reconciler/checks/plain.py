"""Check a Slurm file where it lies on disk, with the files beside it for context."""

import os
from pathlib import Path

from reconciler.checks.files import CHECKED_FILES, check_plain_files
from reconciler.findings import Finding, Origin, Refusal, error, info
from reconciler.slurm.conf import MAX_INCLUDE_DEPTH, read
from reconciler.slurm.files import SlurmFile

MAX_BYTES = 8 * 2**20
# Slurm's other files have keys of their own, and slurm.conf's rules would refuse every line.
_UNCHECKED = (
    "acct_gather.conf",
    "burst_buffer.conf",
    "helpers.conf",
    "job_container.conf",
    "mpi.conf",
    "oci.conf",
)


def is_plain(path: Path) -> bool:
    return (path.suffix.lower() == ".conf" or path.name == "topology.yaml") and not path.is_dir()


def check_plain(path: Path, release: str) -> list[Finding]:
    """Findings about this file and its Includes only."""
    at = Origin(str(path))
    if path.name in _UNCHECKED:
        return [info("unchecked-file", at, f"slurmcd does not know the keys of {path.name}.")]
    main = "slurm.conf" if path.name in CHECKED_FILES else path.name
    folder = path.parent
    try:
        files = {path.name: _load(path)}
    except Refusal as refusal:
        return refusal.findings
    # The choice between the topology files is slurm.conf's concern, not theirs.
    context = [name for name in CHECKED_FILES if name != "topology.yaml" or path.name != "topology.conf"]
    for name in context if main == "slurm.conf" else ():
        _add(files, folder, name)
    for name in list(files):
        for _ in range(MAX_INCLUDE_DEPTH + 1):
            if not sum(_add(files, folder, included) for _, included in read(files, name).missing):
                break
    own = {str(folder / name) for name in read(files, path.name).files}
    return [finding for finding in check_plain_files(files, main, release, at) if finding.file in own]


def _add(files: dict[str, SlurmFile], folder: Path, name: str) -> bool:
    """Findings quote lines, so nothing outside the folder is read, whatever an Include or a link names."""
    if name in files or "\0" in name:
        return False
    path = folder / name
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
