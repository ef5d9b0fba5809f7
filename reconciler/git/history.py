"""What a repository's history says of a commit."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.git.process import GitRunner


def descends_from(git: GitRunner, git_dir: Path, head: str, revision: str) -> bool:
    if not re.fullmatch(r"[0-9a-f]{40,64}", revision):
        return False
    try:
        return git.run(git_dir, "merge-base", "--is-ancestor", revision, head).code == 0
    except subprocess.TimeoutExpired:
        raise Trouble(f"git did not search the history within {git.timeout:g} s.") from None


@dataclass(frozen=True)
class Authorship:
    author: str
    # When it was committed, in seconds since 1970.
    at: int
    subject: str


def authorship_in(commit: bytes) -> Authorship:
    """From the object itself: headers, an empty line, and the message."""
    headers, _, message = commit.decode(errors="replace").partition("\n\n")
    author = re.search(r"(?m)^author (.*>)", headers)
    at = re.search(r"(?m)^committer .*> (\d{1,10}) ", headers)
    return Authorship(
        author[1] if author else "", int(at[1]) if at else 0, message.strip().partition("\n")[0]
    )
