"""Which commit a CI job has checked out."""

from dataclasses import dataclass
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.git.process import GitRunner
from reconciler.git.working_copy import WorkingCopy

_SECONDS = 120


@dataclass(frozen=True)
class CheckedOut:
    revision: str
    parents: list[str]
    # The path that was asked about, from the repository's root, which is ".".
    folder: str

    def stands_for(self, head: str) -> bool:
        """CI often builds a merge of the pull request into its base, whose second parent is the head."""
        return head in (self.revision, *self.parents[1:])


def checked_out_at(path: Path) -> CheckedOut:
    copy, git = WorkingCopy(path), GitRunner(_SECONDS)
    found = git.run(copy.root / ".git", "rev-parse", "--verify", "HEAD")
    if found.code:
        raise Trouble(f"{copy.root} has no commit checked out.", "Run this in the pull request's checkout.")
    revision = found.out.strip()
    # From the commit's own text, since a shallow clone hides the parents from other commands.
    header = git.run(copy.root / ".git", "cat-file", "commit", revision).out.partition("\n\n")[0]
    parents = [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]
    return CheckedOut(revision, parents, copy.relative or ".")
