"""All the rules together: what is shown, what an approval covers, and what not knowing changes."""

import random
from dataclasses import replace
from itertools import combinations

import pytest

from reconciler.guards.decide import RULES, decide, may_finish_blind
from reconciler.kube.ref import Ref
from reconciler.state.record import Hazard
from reconciler.sync.context import Attempt
from reconciler.sync.look import change_of
from tests.support.guards import (
    NOTHING_KNOWN,
    PARTS,
    change,
    context,
    found,
    job,
    release,
    running,
    tree,
    without,
)

BOTH = "PartitionName=one Nodes=ALL\nPartitionName=two Nodes=ALL\n"
IN_ONE, IN_TWO = job(7, partitions=("one",)), job(5, partitions=("two",))


def removing_both(*jobs, approved=()):
    return decide(change(release(BOTH), release()), running(release(BOTH), *jobs), approved)


def hazards(holds):
    return [each.hazard for each in holds]


def test_all_holds_are_shown_together():
    after = release("MaxJobCount=2\nProctrackType=proctrack/linuxproc", sets=("cpu",))
    snapshot = running(release(BOTH), IN_ONE, IN_TWO, job(9, nodes=("lab-gpu-0",)))
    assert sorted(found(decide(change(release(BOTH), after), snapshot))) == [
        "node-set-in-use values.yaml:4",
        "partition-in-use extra.conf:1",
        "partition-in-use extra.conf:2",
        "queue-exceeds-limit extra.conf:1",
        "unsafe-under-jobs extra.conf:2",
    ]


def test_approving_what_was_shown_lets_the_change_through():
    assert removing_both(IN_ONE, IN_TWO, approved=hazards(removing_both(IN_ONE, IN_TWO))) == []


def test_approving_a_change_of_target_leaves_the_other_guards_on():
    edit = change(release(BOTH), release(settings="target: slinky"))
    approved = hazards(decide(edit, running(release(BOTH), job(7))))
    assert Hazard("target-changed", "", ((7, 7),)) in approved
    holds = decide(edit, running(release(BOTH), IN_ONE), approved)
    assert found(holds) == ["partition-in-use extra.conf:1"]


def test_the_same_rule_holds_again_for_another_subject():
    [hold] = removing_both(IN_ONE, IN_TWO, approved=hazards(removing_both(IN_ONE)))
    assert hold.hazard == Hazard("partition-in-use", "two", ((5, 5),))
    assert "approval" not in hold.finding.fix


@pytest.mark.parametrize("number", [8, 3], ids=["submitted since", "moved there since"])
def test_a_job_that_was_not_at_stake_at_the_approval_holds_again_and_is_named(number):
    approved = hazards(removing_both(job(1, partitions=("one",)), IN_ONE))
    [hold] = removing_both(IN_ONE, job(number, partitions=("one",)), approved=approved)
    assert hold.finding.fix.startswith(f"The approval did not cover job {number} (")


@pytest.mark.parametrize("seed", range(5))
def test_the_approval_of_a_long_queue_is_short_and_covers_all_of_it_and_no_later_job(seed):
    numbers = random.Random(seed).sample(range(1, 20_000), 5000)
    jobs = [job(number, partitions=("one",)) for number in numbers]
    [hazard] = approved = hazards(removing_both(*jobs))
    assert len(hazard.jobs) == 100
    assert removing_both(*jobs[::2], approved=approved) == []
    assert removing_both(*jobs, job(max(numbers) + 1, partitions=("one",)), approved=approved)


def test_an_approval_outlasts_jobs_that_end_tasks_that_start_and_jobs_elsewhere():
    array = job("6_[1-9]", partitions=("one",))
    approved = hazards(removing_both(array, IN_ONE))
    assert removing_both(job("6_8", partitions=("one",)), job(99), approved=approved) == []


def test_an_approval_given_blind_does_not_cover_the_jobs_that_slurm_then_shows():
    approved = hazards(decide(change(release(BOTH), release()), NOTHING_KNOWN))
    assert decide(change(release(BOTH), release()), NOTHING_KNOWN, approved) == []
    assert found(removing_both(IN_ONE, approved=approved)) == ["partition-in-use extra.conf:1"]


def test_an_approval_of_some_jobs_does_not_cover_a_queue_that_cannot_be_read():
    holds = decide(change(release(BOTH), release()), NOTHING_KNOWN, hazards(removing_both(IN_ONE, IN_TWO)))
    assert [each.is_blind for each in holds] == [True, True]


def test_an_approval_of_format_1_covers_its_id_for_any_subject_and_job_and_no_other_id():
    assert removing_both(IN_ONE, IN_TWO, approved=[Hazard("partition-in-use")]) == []
    assert len(removing_both(IN_ONE, IN_TWO, approved=[Hazard("node-set-in-use")])) == 2


@pytest.mark.parametrize(
    ("after", "closed"),
    [
        ("PartitionName=two Nodes=ALL", ["one"]),
        (BOTH + "MaxJobCount=100", ["all", "one", "two"]),
        (BOTH + "ProctrackType=proctrack/linuxproc", ["all", "one", "two"]),
        (BOTH + "KillWait=45", []),
    ],
    ids=["a partition", "MaxJobCount", "a plugin", "KillWait"],
)
def test_before_the_queue_is_read_the_holds_say_which_partitions_to_close(after, closed):
    holds = decide(change(release(BOTH), release(after)), without(running(release(BOTH)), "jobs"))
    assert [name for name in ("all", "one", "two") if any(each.closes(name) for each in holds)] == closed


def test_a_half_written_change_goes_on_blind_only_to_bring_slurm_back():
    workers = {Ref("apps/v1", "StatefulSet", "lab", "workers"): frozenset()}
    assert may_finish_blind(NOTHING_KNOWN)
    assert may_finish_blind(without(running(release()), "lasting_qos"))
    assert not may_finish_blind(without(running(release()), "jobs"))
    assert not may_finish_blind(replace(NOTHING_KNOWN, undrained=workers))


@pytest.mark.parametrize("was_loaded", [True, False])
def test_what_an_overtaken_commit_added_counts_once_slurm_has_loaded_it(was_loaded):
    first, second = release(), release(BOTH)
    digests = {"active": first.digest, "pending": second.digest, "loaded": second.digest * was_loaded}
    third = Attempt(context(first, second, **digests), release("KillWait=45"))
    assert len(decide(change_of(third), NOTHING_KNOWN)) == (2 if was_loaded else 0)


LINES = [
    ["", "PartitionName=one Nodes=ALL"],
    ["", "PartitionName=two Nodes=ALL", "PartitionName=two Nodes=ALL QOS=high"],
    ["", "NodeName=old1", "NodeName=old[1-2]"],
    ["", "MaxJobCount=3", "MaxJobCount=40"],
    ["", "MaxNodeCount=5", "MaxNodeCount=6"],
    ["", "ProctrackType=proctrack/linuxproc"],
]
SETTINGS = [
    ["", "qos: {high: {}}"],
    [
        "",
        "accounts: {physics: {}}",
        "accounts: {physics: {}}\nusers: {ada: {uid: 2001, accounts: [physics]}}",
        "users: {ada: {uid: 2002, accounts: [root]}}",
    ],
]
TREES = [
    tree(root="left", left=""),
    tree(root="left,right", left="", right=""),
    tree(spine="left,right", left="", right=""),
]
HARMLESS = ["KillWait=45", "MinJobAge=600", "PartitionName=new Nodes=ALL", "# A comment."]
SOME_PARTS = [some for count in range(len(PARTS) + 1) for some in combinations(PARTS, count)]


def any_spec(rng):
    return {
        "extra": "".join(f"{rng.choice(each)}\n" for each in LINES),
        "settings": "\n".join(map(rng.choice, SETTINGS)),
        "sets": rng.choice([("cpu",), ("cpu", "gpu")]),
        "topology": rng.choice(TREES),
    }


def any_snapshot(rng, spec):
    """Of a cluster that is as its files say. What was done with scontrol shows only to one who can ask."""
    live = release(**spec)
    idle = running(live)
    jobs = [
        job(
            rng.choice([number, f"{number}_[1-20]"]),
            state=rng.choice(["RUNNING", "PENDING", "COMPLETING", "COMPLETED"]),
            user=rng.choice(["ada", "eve"]),
            partitions=(rng.choice([*idle.partitions]),),
            account=rng.choice(["root", "physics"]),
            qos=(rng.choice(["normal", "high"]),),
            constraint=rng.choice(["", "", "gpu"]),
            **{rng.choice(["nodes", "required_nodes"]): (rng.choice([*idle.nodes]),)},
        )
        for number in range(1, rng.randint(1, 7))
    ]
    top = "root" if "root" in spec["topology"] else "spine"
    leaf = "right" if "right" in spec["topology"] else "left"
    claims = {"lab-cpu-0": rng.choice(["", f"tree:{leaf}", f"tree:{top}:{leaf}"])}
    is_kept_by_hand = "QOS=high" in spec["extra"] and "high" not in spec["settings"]
    return running(live, *jobs, claims=claims, lasting_qos=frozenset(["high"] * is_kept_by_hand))


def places(holds):
    return {(each.finding.file, each.finding.line) for each in holds}


@pytest.mark.parametrize("seed", range(40))
def test_what_is_held_on_a_known_snapshot_is_held_when_any_part_of_it_is_unknown(seed):
    rng = random.Random(seed)
    spec, other = any_spec(rng), any_spec(rng)
    edit, snapshot = change(release(**spec), release(**other)), any_snapshot(rng, spec)
    for rule in RULES:
        known = list(rule(edit, snapshot))
        for parts in SOME_PARTS if known else ():
            holds = list(rule(edit, without(snapshot, *parts)))
            assert places(known) <= places(holds), (rule.__name__, parts)


@pytest.mark.parametrize("seed", range(20))
def test_a_harmless_change_passes_whatever_is_known(seed):
    rng = random.Random(seed)
    spec = any_spec(rng)
    edit = change(release(**spec), release(**spec | {"extra": spec["extra"] + rng.choice(HARMLESS)}))
    snapshot = any_snapshot(rng, spec)
    for parts in SOME_PARTS:
        assert found(decide(edit, without(snapshot, *parts))) == [], parts
