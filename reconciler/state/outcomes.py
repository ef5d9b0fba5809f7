"""Waiting for a commit's outcome, for `status --wait`."""

import math
import time
from collections.abc import Callable

from reconciler.findings import Trouble
from reconciler.kube.client import Kube
from reconciler.state.branch import Branch, read_branches
from reconciler.state.queries import FINAL, Known, read_clusters
from reconciler.state.record import Record
from reconciler.state.status import Status

# Straight after a retry upstream, the daemon has yet to find that a cluster is blocked no longer.
_BLOCKED_SECONDS = 10


def await_outcomes(
    kube: Kube, name: str | None, revision: str, timeout: float, say: Callable[[str], None]
) -> tuple[list[Status], bool]:
    """Each cluster's status, and whether all of them had an outcome in time."""
    start, said, blocked_since = time.monotonic(), "", math.inf
    known: list[Known] = []
    while True:
        try:
            known = _of_its_branch(kube, name, revision)
        except Trouble:
            # An API server that was there a moment ago is likely to come back.
            if not said:
                raise
        blocked = [
            each.status for each in known if each.is_blocked_on(revision) and not each.outcome_of(revision)
        ]
        blocked_since = min(blocked_since, time.monotonic()) if blocked else math.inf
        outcomes = [outcome for each in known if (outcome := each.outcome_of(revision))]
        outcomes += blocked if time.monotonic() > blocked_since + _BLOCKED_SECONDS else []
        if known and len(outcomes) == len(known) and (name or _all_are_seen(known)):
            return sorted(outcomes, key=lambda each: each.name), True
        if (waited := time.monotonic() - start) > timeout:
            return [each.status for each in known], False
        if (progress := _progress(known, revision)) != said:
            say(said := progress)
        time.sleep(min(0.05 + waited / 20, 1))


def _of_its_branch(kube: Kube, name: str | None, revision: str) -> list[Known]:
    """All of them, until some branch is known to have the commit."""
    branches = read_branches(kube)
    known = read_clusters(kube, name, branches)
    ours = [each for each in known if _has(each.branch, revision)]
    # Such as a cluster that another branch owns.
    unrecorded = {
        status.name: Known(Record.empty(), branch, status)
        for branch in branches.values()
        for status in branch.unrecorded.values()
        if _has(branch, revision) and name in (None, status.name)
    }
    for each in ours:
        unrecorded.pop(each.status.name, None)
    return [*ours, *unrecorded.values()] or known


def _has(branch: Branch, revision: str) -> bool:
    return any(each.startswith(revision) for each in branch.revisions)


def _all_are_seen(known: list[Known]) -> bool:
    return {name for each in known for name in each.branch.clusters} <= {each.status.name for each in known}


def _progress(known: list[Known], revision: str) -> str:
    for each in known:
        status = each.status
        # A hold or a rollback with no outcome has just been approved or retried, so it is not news.
        is_under_way = status.state not in FINAL and not each.outcome_of(revision)
        if status.message and status.desired_revision.startswith(revision) and is_under_way:
            return f"{status.name}: {status.state}. {status.message}"
    return f"Waiting for {revision[:12]}."
