"""On `managed`, which lines of the live extraConf count as ones that Git lacks."""

import pytest

from reconciler.guards.decide import decide
from reconciler.guards.snapshot import Snapshot
from tests.support.guards import change, with_section

OURS = "KillWait=30\nPartitionName=spare Nodes=ALL MaxTime=60\n"


def holds(live, after="MinJobAge=600", approved=()):
    return decide(change(with_section(OURS), with_section(after)), Snapshot(shared_section=live), approved)


@pytest.mark.parametrize(
    "live",
    [
        "  KillWait = 30\t",
        "KillWait=30\r\n",
        "KillWait=30  # Seconds.",
        "# Only a comment.\n\n",
        "killwait=30",
        'KillWait="30"',
        "PARTITIONNAME=spare   nodes=ALL\tmaxtime=60",
        "PartitionName=spare \\\n  Nodes=ALL MaxTime=60",
    ],
)
def test_spacing_comments_and_the_case_of_keys_make_no_other_line(live):
    assert holds(live) == []


@pytest.mark.parametrize(
    "live",
    [
        "PartitionName=Spare Nodes=ALL MaxTime=60",
        "PartitionName=spare Nodes=all MaxTime=60",
        "PartitionName=spare Nodes=ALL",
        "KillWait=31",
        "KillWait=30 and more",
        "Include more.conf",
    ],
)
def test_another_value_even_in_case_alone_makes_another_line(live):
    [hold] = holds(OURS + live)
    assert hold.finding.message == f"Controller/lab has hand-written lines that Git lacks: {live}."


def test_a_line_is_no_longer_hand_written_once_the_commit_has_it():
    assert holds(OURS + "WaitTime=5", after="waittime=5") == []


def test_an_approval_covers_the_same_lines_respaced_and_no_further_one():
    approved = [each.hazard for each in holds("WaitTime=5")]
    assert holds("waittime = 5  # Mine.", approved=approved) == []
    assert len(holds("WaitTime=5\nOverTimeLimit=1", approved=approved)) == 1


def test_a_password_in_a_hand_written_line_is_not_shown():
    [hold] = holds("JobCompLoc=https://me:hunter2@host\nAccountingStoragePass=hunter2")
    assert "hunter2" not in repr(hold)


def test_many_lines_are_counted_and_not_all_named():
    [hold] = holds("".join(f"PartitionName=p{number}\n" for number in range(11)))
    assert hold.finding.message.endswith("PartitionName=p7; and 3 more.")
