"""What each cluster should be. Today that is the branch's head for all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from reconciler.candidate import Candidate, candidate_in, name_taken
from reconciler.spec.load import find_clusters
from reconciler.spec.settings import cluster_name, dns_safe
from reconciler.spec.tree import Tree
from reconciler.state.status import Commit


@dataclass(frozen=True)
class Desired:
    revision: str
    tree: Tree
    # Whether a commit is that revision or one of its ancestors.
    contains: Callable[[str], bool]
    # Those that have the cluster's name: one, unless the cluster is gone or two folders clash.
    folders: Sequence[str] = ()
    commit: Commit | None = None

    def load(self, tree: Tree) -> Candidate:
        first, *others = self.folders
        candidate = candidate_in(tree, first)
        return replace(
            candidate, findings=[*(name_taken(each, first) for each in others), *candidate.findings]
        )


def desired_at(head: Desired, path: str) -> dict[str, Desired]:
    """By name, for each cluster that has a folder."""
    folders: dict[str, list[str]] = {}
    for folder in find_clusters(head.tree, path):
        folders.setdefault(dns_safe(cluster_name(folder)), []).append(folder)
    return {name: replace(head, folders=tuple(some)) for name, some in folders.items()}
