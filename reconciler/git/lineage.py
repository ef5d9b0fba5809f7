"""The commits before a head, for a cluster that has not come that far."""

import re
import subprocess
from pathlib import Path

from reconciler.findings import Trouble
from reconciler.git.process import GitRunner

# A cluster that is further behind is treated as after a force-push.
MAX_COMMITS = 5000


def line_of_descent(git: GitRunner, git_dir: Path, revision: str, head: str) -> tuple[str, ...] | None:
    """Oldest first, and less `revision`. It keeps to first parents where it can, so a merge is one commit."""
    if revision == head:
        return ()
    if not re.fullmatch(r"[0-9a-f]{40,64}", revision):
        return None
    try:
        listed = git.run(git_dir, "rev-list", "--ancestry-path", "--parents", f"{revision}..{head}", "--")
        # Only a commit that is gone means a force-push. A passing fault must not be stored as one.
        if listed.code and git.run(git_dir, "cat-file", "-e", revision).code != 1:
            raise Trouble(f"git can't list the commits since {revision[:7]}.")
    except subprocess.TimeoutExpired:
        raise Trouble(f"git did not search the history within {git.timeout:g} s.") from None
    parents = {child: others for child, *others in map(str.split, listed.out.splitlines())}
    if listed.code or head not in parents:
        return None
    line = [head]
    while line[-1] != revision:
        line.append(next(each for each in parents[line[-1]] if each in parents or each == revision))
    return tuple(line[-2::-1]) if len(line) <= MAX_COMMITS else None
