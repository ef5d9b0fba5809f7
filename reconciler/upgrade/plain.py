"""A plain slurm.conf as a spec, with the files that it includes and those beside it."""

import posixpath
from contextlib import suppress

from reconciler.checks.kinds import CHECKED_FILES
from reconciler.findings import Origin, Refusal, error
from reconciler.slurm import conf, keys
from reconciler.slurm.files import SlurmFile
from reconciler.spec import sunk_versions
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.text import read_text
from reconciler.spec.tree import Tree
from reconciler.spec.value import NULL

# In place of a target.
PLAIN = "plain"


def is_plain(path: str) -> bool:
    return path.lower().endswith(".conf")


def load_plain(tree: Tree, path: str) -> ClusterSpec:
    """`extra_conf` is the file itself."""
    folder, name = posixpath.split(path)
    files = {name: SlurmFile.from_user(path, read_text(tree, path))}
    _refuse_other_files(files[name], Origin(path))
    wanted = [*CHECKED_FILES, "mpi.conf"] if name == "slurm.conf" else []
    for _ in range(conf.MAX_INCLUDE_DEPTH):
        wanted += [included for _, included in conf.read(files, name).missing]
        count = len(files)
        # Findings quote lines, so nothing outside the folder is read.
        for other in {each for each in wanted if each not in files and not each.startswith("/")}:
            with suppress(Refusal):
                beside = posixpath.join(folder, other)
                files[other] = SlurmFile.from_user(beside, read_text(tree, beside))
        if len(files) == count:
            break
    return ClusterSpec(
        name=name,
        folder=folder,
        namespace="",
        context=None,
        target=PLAIN,
        sunk=sunk_versions.DEFAULT,
        slurm=keys.DEFAULT_RELEASE,
        settings=NULL,
        origin=Origin(path),
        given=NULL,
        values=NULL,
        extra_conf=files[name],
        files=files,
    )


def _refuse_other_files(file: SlurmFile, at: Origin) -> None:
    lines = conf.parse(file)
    known = [
        line
        for line in lines
        if line.is_include or any(keys.canonical(line.key, release) for release in keys.RELEASES)
    ]
    is_a_sibling = posixpath.basename(at.file) in {*CHECKED_FILES} - {"slurm.conf"}
    if is_a_sibling or 2 * len(known) <= len(lines):
        message = "This is not a slurm.conf, so it can't be rehearsed by itself."
        raise Refusal(error("not-a-spec", at, message, "Give slurm.conf. The files beside it are read too."))
