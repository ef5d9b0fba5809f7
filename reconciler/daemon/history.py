"""The mirror's commits as the fleet asks for them."""

from functools import cache, lru_cache

from reconciler.git.mirror import Commit
from reconciler.spec.tree import Tree
from reconciler.state import status


class MirrorHistory:
    def __init__(self, head: Commit) -> None:
        self._head = head
        # Most clusters of a fleet stand at the same few commits.
        self._since = lru_cache(256)(head.since)
        self._is_signed = cache(head.is_signed)

    def since(self, revision: str) -> tuple[str, ...] | None:
        return self._since(revision)

    def tree(self, revision: str) -> Tree:
        return self._head.tree.at(revision)

    def commit(self, revision: str) -> status.Commit | None:
        made = self._head.tree.at(revision).authorship()
        return status.Commit(revision, made.author, status.timestamp(made.at), made.subject) if made else None

    def is_trusted(self, revision: str) -> bool:
        return revision == self._head.revision or self._is_signed(revision)
