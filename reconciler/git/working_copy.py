"""The user's own checkout: the commit that it has branched from, and what differs from that."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.git.objects import Objects
from reconciler.git.process import GitRunner
from reconciler.git.tree import CommitTree
from reconciler.shell import Result

_SECONDS = 120
_DEEPEN = "Run `git fetch --unshallow`; in CI, set `fetch-depth: 0` or `GIT_DEPTH: 0`."


class WorkingCopy:
    """It writes nothing, not even Git's index."""

    def __init__(self, path: Path) -> None:
        full = Path(os.path.normpath(path.absolute()))
        root = next((each for each in (full, *full.parents) if os.path.lexists(each / ".git")), None)
        if root is None:
            raise Trouble(f"{path} is in no Git repository.", "Run this in a clone of the fleet's.")
        self.root = root
        # Of `path`, from the root.
        self.relative = "/".join(full.relative_to(root).parts)
        self._git = GitRunner(_SECONDS)

    def merge_base(self, revision: str) -> str:
        named = self._commit(revision)
        if not named:
            fix = "Check its spelling, or fetch it. A branch that is only fetched is origin/NAME."
            message = f"Git knows no commit {revision[:100]!r}"
            if self._is_shallow():
                raise Trouble(f"{message}, and this clone is shallow.", f"{fix} {_DEEPEN}")
            raise Trouble(f"{message}.", fix)
        if base := self._run("merge-base", named, "HEAD").out.strip():
            return base
        if self._is_shallow():
            raise Trouble(f"This clone is too shallow to show where HEAD left {revision[:100]}.", _DEEPEN)
        fix = "Name the branch that this one is to be merged into."
        raise Trouble(f"HEAD and {revision[:100]} have no commit in common.", fix)

    def changed_since(self, commit: str) -> list[str]:
        """The paths that differ, committed or not. Both ends of a move count, and ignored files don't."""
        differing = self._list("diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", commit, "--")
        return [*differing, *self._list("ls-files", "-z", "--others", "--exclude-standard")]

    def links(self) -> list[str]:
        """The symbolic links that Git tracks. Any other is among the changes."""
        entries = self._list("ls-files", "-z", "--stage")
        return [each.partition("\t")[2] for each in entries if each.startswith("120000 ")]

    @contextmanager
    def tree_at(self, commit: str) -> Iterator[CommitTree]:
        objects = Objects(self._git)
        objects.reopen(self.root / ".git")
        try:
            yield CommitTree(objects, commit, mend=lambda: None)
        finally:
            objects.close()

    def _commit(self, revision: str) -> str:
        if "\0" in revision:
            return ""
        found = self._run("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        return "" if found.code else found.out.strip()

    def _is_shallow(self) -> bool:
        return self._list("rev-parse", "--is-shallow-repository") == ["true\n"]

    def _list(self, *args: str) -> list[str]:
        result = self._run(*args)
        if result.code:
            raise Trouble(f"git {args[0]} has failed: {result.err.strip()[:300]}", "See `git status`.")
        return [each for each in result.out.split("\0") if each]

    def _run(self, *args: str) -> Result:
        place = ("-C", str(self.root), f"--work-tree={self.root}", "--no-optional-locks")
        try:
            return self._git.run(self.root / ".git", *place, *args)
        except subprocess.TimeoutExpired:
            raise Trouble(f"git {args[0]} did not end within {_SECONDS} s.") from None
