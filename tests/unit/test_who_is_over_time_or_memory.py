"""Who is over their time or their memory."""

import pytest

from reconciler.guards.decide import decide
from reconciler.slurm.sstat import Peak, parse_peaks
from tests.support.guards import UNKNOWN, change, found, job, release, running

MIB = 2**20
KILLING = "JobAcctGatherParams=NoShared,overmemorykill\n"


def test_a_jobs_steps_add_up_and_a_steps_tasks_are_spread_over_its_nodes():
    said = f"7.batch|1|a1|{MIB}|{2 * MIB}\n7.0|5|a[1-2]|{10 * MIB}|{20 * MIB}\n8.extern|1|a1||\n"
    assert parse_peaks(f"{said}sstat: error: No steps running for JobId=9") == {"7": (31, 62), "8": (0, 0)}


def test_a_step_that_cannot_be_read_is_not_taken_to_use_nothing():
    with pytest.raises(ValueError, match="step_layout"):
        parse_peaks("7.batch|1|a1|1|1\nsstat: error: problem getting step_layout for StepId=7.0")


@pytest.mark.parametrize(
    ("old", "new", "memory", "held"),
    [
        ("", KILLING, {"7": Peak(51, 51)}, ["jobs-would-be-lost extra.conf:1"]),
        ("", KILLING, {"7": Peak(50, 900)}, []),
        ("", KILLING, {}, []),
        ("", KILLING, UNKNOWN, ["jobs-unknown extra.conf:1"]),
        (KILLING, KILLING + "VSizeFactor=2000", {"7": Peak(50, 1001)}, ["jobs-would-be-lost extra.conf:2"]),
        (KILLING, KILLING + "VSizeFactor=2000", {"7": Peak(50, 1000)}, []),
        (KILLING + "VSizeFactor=200", KILLING + "VSizeFactor=0", UNKNOWN, []),
        ("", "VSizeFactor=2000", UNKNOWN, []),
    ],
)
def test_a_job_is_over_its_memory_by_what_it_has_on_one_node(old, new, memory, held):
    wide = job(record="7", tres="cpu=2,mem=100M,node=2", nodes=("a1", "a2"))
    before, after = (release(f"{each}\nTaskPlugin=task/none") for each in (old, new))
    assert found(decide(change(before, after), running(before, wide, memory=memory))) == held


@pytest.mark.parametrize(
    ("old", "new", "held"),
    [
        ("DefMemPerCPU=900", "DefMemPerCPU=900\nVSizeFactor=599", ["jobs-would-be-lost extra.conf:2"]),
        ("DefMemPerCPU=900", "DefMemPerCPU=900\nVSizeFactor=600", []),
        ("DefMemPerCPU=64", "DefMemPerCPU=64\nVSizeFactor=600", ["trial-failed extra.conf:2"]),
        (
            "DefMemPerCPU=900\nVSizeFactor=600",
            "DefMemPerCPU=64\nVSizeFactor=600",
            ["trial-failed extra.conf:1"],
        ),
        ("DefMemPerCPU=64\nVSizeFactor=500", "DefMemPerCPU=64\nVSizeFactor=400", []),
        ("DefMemPerCPU=900", "DefMemPerCPU=64", []),
    ],
)
def test_srun_is_left_enough_address_space(old, new, held):
    queued = job(state="PENDING", tres="cpu=2,mem=200M,node=2")
    assert found(decide(change(release(old), release(new)), running(release(old), queued))) == held


@pytest.mark.parametrize(
    ("old", "new", "limit", "is_held"),
    [
        ("OverTimeLimit=UNLIMITED", "OverTimeLimit=9", "1:00", True),
        ("OverTimeLimit=UNLIMITED", "OverTimeLimit=10", "1:00", False),
        ("OverTimeLimit=20", "", "UNLIMITED", False),
        ("OverTimeLimit=1", "OverTimeLimit=2", "1:00", False),
        ("OverTimeLimit=20", "PartitionName=all Nodes=ALL OverTimeLimit=20", "1:00", False),
    ],
)
def test_less_grace_holds_for_a_job_that_has_used_more(old, new, limit, is_held):
    snapshot = running(release(old), job(time_limit=limit, started=1000), time=1000 + 11 * 60)
    assert bool(decide(change(release(old), release(new)), snapshot)) == is_held
