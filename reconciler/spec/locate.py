"""What a PATH on the command line means: a repository, some clusters or a values file."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from reconciler.findings import Finding, Origin, Refusal, error, warning
from reconciler.spec.cluster import ClusterSpec
from reconciler.spec.folder import FolderTree
from reconciler.spec.load import find_clusters, load_cluster, load_values
from reconciler.spec.settings import CLUSTER_FILE
from reconciler.spec.text import list_files


@dataclass(frozen=True)
class Located:
    """Either `folders` or `file` is set. Both are relative to the tree's root."""

    tree: FolderTree
    folders: tuple[str, ...] = ()
    file: str | None = None
    # The folder in which `folders` were looked for, if PATH was not itself a cluster or a file.
    searched: str | None = None

    def load(self) -> list[ClusterSpec]:
        """Every spec, or the `Refusal` of the first that is broken."""
        if self.file is not None:
            return [load_values(self.tree, [self.file])]
        return [load_cluster(self.tree, folder) for folder in self.folders]

    def neighbours(self) -> list[str]:
        """The clusters that a daemon would run with these, as far as the folders' names tell."""
        parts = self.folders[0].split("/")
        depth = max((number for number, part in enumerate(parts) if part == "clusters"), default=0)
        tops = {"clusters", "/".join(parts[: depth + 1]) if len(parts) > 1 else ""} - {self.searched}
        return [*(each for top in sorted(tops) for each in find_clusters(self.tree, top)), *self.folders]

    def misnamed(self) -> list[Finding]:
        """Folders that are passed over only for the spelling of their cluster.yaml."""
        files = [] if self.searched is None else list_files(self.tree, self.searched)
        clusters = set(map(PurePosixPath, self.folders))
        message = f"This folder is not a cluster, since only a file called {CLUSTER_FILE} makes one."
        return [
            warning("no-effect", Origin(file), message, f"Rename the file to {CLUSTER_FILE}.")
            for file in files
            if posixpath.basename(file).lower() in (CLUSTER_FILE, "cluster.yml")
            and clusters.isdisjoint(PurePosixPath(file).parents)
        ]


def locate(path: Path) -> Located:
    # Links are kept, since a cluster is named after the folder as the user sees it.
    full = Path(os.path.normpath(path.absolute()))
    if not os.path.lexists(full):
        fix = "Give a repository, a cluster folder or a values file."
        raise Refusal(error("unreadable-file", Origin(str(path)), f"{path} does not exist.", fix))
    if full.name == CLUSTER_FILE and not full.is_dir():
        full = full.parent
    root = _root_of(full)
    tree = FolderTree(root)
    relative = "/".join(full.relative_to(root).parts)
    if not full.is_dir():
        return Located(tree, file=relative)
    if os.path.lexists(full / CLUSTER_FILE):
        return Located(tree, (relative,))
    for searched in (f"{relative}/clusters".lstrip("/"), relative):
        if folders := find_clusters(tree, searched):
            return Located(tree, tuple(folders), searched=searched)
    misnamed = Located(tree, searched=relative).misnamed()
    fix = "Run `slurmcd init NAME` to start a cluster, or give the path of a values file."
    if misnamed:
        fix = f"Rename {misnamed[0].file} to {CLUSTER_FILE}."
    elif plain := sorted(full.glob("slurm.conf")) or sorted(full.glob("*.conf")):
        fix = f"To check a plain Slurm file, name it: `slurmcd check {path / plain[0].name}`."
    message = f"There is no {CLUSTER_FILE} in or below this folder."
    raise Refusal(error("no-clusters", Origin(str(path)), message, fix))


def _root_of(path: Path) -> Path:
    """The enclosing Git repository. Without one, a folder from which `../base.yaml` is in reach."""
    folder = path if path.is_dir() else path.parent
    lineage = [folder, *folder.parents]
    for candidate in lineage:
        if os.path.lexists(candidate / ".git"):
            return candidate
    if os.path.isdir(folder / "clusters"):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        return folder
    for candidate in lineage:
        if candidate.name == "clusters":
            return candidate.parent
    return folder.parent if os.path.lexists(folder / CLUSTER_FILE) else folder
