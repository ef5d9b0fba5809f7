"""slurmcd from Python. docs/reference/python.md has examples.

These names keep working in every later release. Those in `reconciler` are slurmcd's own, and may move.
"""

import os
from pathlib import Path

from reconciler.checkout import RenderedCluster, findings_at, rendered_at
from reconciler.checks.plain import is_plain
from reconciler.findings import Finding, Refusal, Trouble
from reconciler.kube.client import Clients
from reconciler.plan.compare import plan_at
from reconciler.slurm.keys import DEFAULT_RELEASE, RELEASES
from reconciler.state.queries import read_cluster, read_clusters
from reconciler.state.status import State, Status, Wait
from reconciler.sync.diff import Diff, diffs_at

__all__ = [
    "Diff",
    "Finding",
    "Refusal",
    "RenderedCluster",
    "State",
    "Status",
    "Trouble",
    "Wait",
    "check",
    "diff",
    "render",
    "status",
]


def check(
    path: str | os.PathLike[str] = ".", *, slurm: str = DEFAULT_RELEASE, preflight: bool = False
) -> list[Finding]:
    """What Slurm would refuse or get wrong in a repository, a cluster folder, a values file or a Slurm file.

    `slurm` is the release of a plain Slurm file. `preflight` also boots each cluster on a scratch Slurm.
    """
    found = _existing(path)
    if slurm not in RELEASES:
        raise ValueError(f"slurm must be one of {', '.join(RELEASES)}")
    if preflight and is_plain(found):
        raise ValueError("preflight needs a cluster, not a plain Slurm file")
    return list(dict.fromkeys(findings_at(found, slurm, preflight)))


def render(path: str | os.PathLike[str] = ".") -> list[RenderedCluster]:
    """Each cluster's Kubernetes objects and Slurm files. Raises `Refusal` if a cluster has an error."""
    return list(rendered_at(_existing(path)))


def diff(path: str | os.PathLike[str] = ".", *, base: str | None = None) -> list[Diff]:
    """What each cluster's files would change live, and whether they would be held. Writes nothing.

    With `base`, a Git revision: what they change since then, with no cluster asked, for those that change.
    """
    if base is not None:
        return plan_at(_existing(path), base).clusters
    return list(diffs_at(_existing(path)))


def status(name: str | None = None, *, context: str | None = None) -> list[Status]:
    """The state of one cluster or of all, read from Kubernetes. Raises `Trouble` if it can't be read."""
    kube = Clients().get(context)
    return [each.status for each in (read_clusters(kube) if name is None else [read_cluster(kube, name)])]


def _existing(path: str | os.PathLike[str]) -> Path:
    Path(path).stat()
    return Path(path)
