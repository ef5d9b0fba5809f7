"""What each cluster should be in the end: the branch's head. rollouts.py says how far it may go for now."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from reconciler.candidate import Candidate, candidate_in, name_taken
from reconciler.spec.load import find_clusters
from reconciler.spec.settings import cluster_name, dns_safe
from reconciler.spec.tree import Tree
from reconciler.state.status import Commit


class History(Protocol):
    """The commits before a head."""

    def since(self, revision: str) -> Sequence[str] | None:
        """One line of descent from that commit, less itself and oldest first. None if there is none."""
        ...

    def tree(self, revision: str) -> Tree: ...

    def commit(self, revision: str) -> Commit | None: ...

    def is_trusted(self, revision: str) -> bool:
        """Whether it has the signature that the daemon requires, if any."""
        ...


@dataclass(frozen=True)
class Desired:
    revision: str
    tree: Tree
    # Whether a commit is that revision or one of its ancestors.
    contains: Callable[[str], bool]
    history: History
    # Those that have the cluster's name: one, unless the cluster is gone or two folders clash.
    folders: Sequence[str] = ()

    def load(self, tree: Tree) -> Candidate:
        first, *others = self.folders
        candidate = candidate_in(tree, first)
        return replace(
            candidate, findings=[*(name_taken(each, first) for each in others), *candidate.findings]
        )


def desired_at(head: Desired, path: str) -> dict[str, Desired]:
    """By name, for each cluster that has a folder."""
    return {name: replace(head, folders=some) for name, some in folders_in(head.tree, path).items()}


def folders_in(tree: Tree, path: str) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for folder in find_clusters(tree, path):
        folders.setdefault(dns_safe(cluster_name(folder)), []).append(folder)
    return folders
