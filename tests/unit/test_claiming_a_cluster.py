"""Whether a daemon may act on a cluster whose record names another source."""

import shlex
import time

import pytest

from reconciler.findings import Origin
from reconciler.fleet.desired import Desired
from reconciler.fleet.owner import Claim, claim, owned_elsewhere
from reconciler.spec.memory import MemoryTree
from reconciler.state.branch import STALE_SECONDS, Branch
from reconciler.state.record import Record
from reconciler.state.requests import NEXT_OWNER
from reconciler.state.status import State, Status, timestamp

OWNER = "https://git.example/old.git#main clusters"
MOVED = "https://git.example/new.git#main clusters"
STATUS = Status(name="lab", namespace="lab", state=State.LIVE, desired_revision="b")


def claimed(source=MOVED, *, owner=OWNER, history="cba", status=STATUS, to=None, seen_ago=0, **theirs):
    """Each letter of `history` is a commit, newest first. The owner's daemon is at `b`."""
    record = Record.empty().model_copy(update={"source": owner, "status": status})
    desired = Desired(history[0], MemoryTree({}), set(history).__contains__, None)
    branch = Branch(source=owner, revisions=["b", "a"], seen_at=timestamp(time.time() - seen_ago), **theirs)
    return claim(source, desired, record, {NEXT_OWNER: to} if to else {}, branch)


def test_the_same_history_under_another_url_takes_over_once_the_owners_daemon_has_stopped():
    assert claimed(stopped=True) is Claim.TAKEN


def test_a_daemon_that_has_long_been_silent_counts_as_stopped():
    assert claimed(seen_ago=STALE_SECONDS + 5) is Claim.TAKEN
    assert claimed(seen_ago=STALE_SECONDS - 20) is Claim.REFUSED


@pytest.mark.parametrize("history", ["cba", "a"], ids=["ahead", "behind"])
def test_a_fork_beside_a_running_original_is_refused(history):
    assert claimed(history=history) is Claim.REFUSED


def test_a_mirror_at_the_owners_very_commit_shares_the_work():
    assert claimed(history="ba") is Claim.SHARED


@pytest.mark.parametrize("history", ["yx", "xa"], ids=["unrelated", "diverged"])
def test_another_history_is_refused_even_with_the_owner_gone(history):
    assert claimed(history=history, stopped=True) is Claim.REFUSED


@pytest.mark.parametrize(
    ("owners", "ours"),
    [
        ("main clusters", "dev clusters"),
        ("main clusters", "main other"),
        ("not-main clusters", "main clusters"),
        ("fix#1 clusters", "try#1 clusters"),
        ("main c#/lab", "dev c#/lab"),
    ],
)
def test_another_branch_or_path_is_refused_even_with_the_owner_gone(owners, ours):
    url = "https://git.example/old.git"
    assert claimed(f"{url}#{ours}", owner=f"{url}#{owners}", stopped=True) is Claim.REFUSED


def test_a_record_with_no_status_has_no_history_to_share():
    assert claimed(status=None, stopped=True) is Claim.REFUSED


def test_a_handover_lets_the_source_that_it_names_take_over_and_no_other():
    stranger = "https://git.example/other.git#dev fleet"
    assert claimed(stranger, history="x", to=stranger) is Claim.TAKEN
    assert claimed(stranger, history="x", to=MOVED) is Claim.REFUSED


def test_a_refusal_names_the_owner_and_a_command_that_can_be_pasted():
    finding = owned_elsewhere("lab", OWNER, MOVED, Origin("clusters/lab/cluster.yaml"))
    assert OWNER in finding.message
    assert shlex.split(finding.fix.partition(": ")[2]) == ["slurmcd", "handover", "lab", "--to", MOVED]
