"""Whether a daemon may act on a cluster whose record names another source."""

import shlex
from enum import Enum, auto

from reconciler.findings import Finding, Origin, error
from reconciler.fleet.desired import Desired
from reconciler.state.branch import Branch
from reconciler.state.record import Record
from reconciler.state.requests import NEXT_OWNER, Requests


class Claim(Enum):
    # It is the owner from now on.
    TAKEN = auto()
    # It has the very commit that the owner has, whose daemon is still running, so either may do the work.
    SHARED = auto()
    REFUSED = auto()


def claim(source: str, desired: Desired, record: Record, requests: Requests, theirs: Branch) -> Claim:
    """The same history under another URL is the same owner, unless it is a fork beside a running original."""
    if requests.get(NEXT_OWNER) == source:
        return Claim.TAKEN
    # A branch or a path may hold a `#` too.
    branch_and_path = source.partition("#")[2]
    is_same_branch = bool(branch_and_path) and record.source.partition("#")[2] == branch_and_path
    if not (is_same_branch and record.status and desired.contains(record.status.desired_revision)):
        return Claim.REFUSED
    if not theirs.is_followed:
        return Claim.TAKEN
    return Claim.SHARED if theirs.revisions[:1] == [desired.revision] else Claim.REFUSED


def owned_elsewhere(name: str, owner: str, source: str, at: Origin) -> Finding:
    message = f"Cluster {name} belongs to {owner.rstrip()}, so nothing was written."
    command = shlex.join(["slurmcd", "handover", name, "--to", source])
    return error(
        "owned-elsewhere", at, message, f"Rename the folder, or take the cluster over with: {command}"
    )
