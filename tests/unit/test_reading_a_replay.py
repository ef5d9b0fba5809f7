"""From what a scratch controller shows to a hold, and what is erased from the state before it boots."""

import random
from dataclasses import replace

import pytest

from reconciler.findings import Origin
from reconciler.guards.decide import decide
from reconciler.guards.snapshot import Unknown
from reconciler.guards.verdict import Harm
from reconciler.judge import signs
from reconciler.judge.signs import Live
from reconciler.judge.state_copy import scrubbed
from reconciler.judge.worlds import CAN_START, Seen, World, suspended_in
from tests.support.guards import change, found, job, release, running

AT = Origin("clusters/lab/extra.conf", 2)


def queued(id, **fields):
    return job(id, record=str(id), state="PENDING", **fields)


def at_once(one, seen, *complaints, **world):
    live = Live(jobs=[one], reservations={})
    jobs = {one.record: seen} if seen else {}
    return {
        key: each.kind for key, each in signs.at_once(live, [one], World(jobs, complaints, **world)).items()
    }


@pytest.mark.parametrize(
    ("state", "seen", "kind"),
    [
        ("RUNNING", Seen("RUNNING", "None"), None),
        ("RUNNING", None, "lost"),
        ("RUNNING", Seen("COMPLETING", "NodeDown"), "lost"),
        ("RUNNING", Seen("PENDING", "BeginTime"), "lost"),
        ("RUNNING", Seen("RUNNING", "None", is_preempted=True), "preempted"),
        ("RUNNING", Seen("SUSPENDED", "None"), "preempted"),
        ("SUSPENDED", Seen("SUSPENDED", "None"), None),
        ("COMPLETING", Seen("COMPLETED", "None"), None),
        ("PENDING", Seen("RUNNING", "None"), None),
        ("PENDING", Seen("NODE_FAIL", "PartitionDown"), "lost"),
    ],
)
def test_what_befalls_a_job_at_once(state, seen, kind):
    assert at_once(job(7, record="7", state=state), seen) == ({"7": kind} if kind else {})


def test_a_job_that_was_suspended_and_runs_again_has_been_preempted():
    log = """[2026-01-02T03:04:05.678] debug:  gang: suspending JobId=7
[2026-01-02T03:04:05.678] debug:  gang: suspending JobId=5_2(9)
[2026-01-02T03:04:05.679] gang: suspending JobId=81: Job is not running
"""
    suspended, runs = suspended_in(log), Seen("RUNNING", "None")
    assert suspended == {"7", "9"}
    assert at_once(job(7, record="7"), runs, suspended=suspended) == {"7": "preempted"}
    assert at_once(job(7, record="7", state="SUSPENDED"), runs, suspended=suspended) == {}
    assert at_once(job(81, record="81"), runs, suspended=suspended) == {}


def test_an_error_in_the_log_counts_against_the_task_that_it_names():
    task, fine = job("5_2", record="9"), Seen("RUNNING", "None")
    assert at_once(task, fine, "error: gres/gpu: JobId=5_2(9) has no such GRES") == {"9": "lost"}
    assert at_once(task, fine, "error: gres/gpu: JobId=5_3(19) has no such GRES") == {}


def test_a_queued_job_that_starts_is_not_lost_for_its_user_being_unknown_there():
    said = "error: slurm_cred_create failure for batch job 7"
    assert at_once(queued(7), Seen("FAILED", "None"), said) == {}


def test_only_a_licence_that_a_job_needs_is_missed():
    needing, fine = job(7, record="7", licenses="a:2,b|c*3"), Seen("RUNNING", "None")
    assert at_once(needing, fine, licenses={"a": 1, "c": 4}) == {"license b": "license"}


@pytest.mark.parametrize(
    ("id", "reason", "is_stranded"),
    [
        ("7", CAN_START, False),
        ("7", "Resources", True),
        ("7+0", "None", False),
        ("7+0", "PartitionConfig", True),
    ],
)
def test_which_jobs_could_never_start(id, reason, is_stranded):
    one = replace(queued(7), id=id)
    seen = signs.in_the_end(Live(jobs=[one], reservations={}), [one], World({"7": Seen("PENDING", reason)}))
    assert bool(seen) == is_stranded


@pytest.mark.parametrize("seed", range(5))
def test_in_a_long_queue_each_job_has_one_stand_in_that_asks_for_the_same(seed):
    rng = random.Random(seed)
    jobs = [queued(id, time_limit=rng.choice("123"), constraint=rng.choice("ab")) for id in range(1, 700)]
    alike = signs.stand_ins([*jobs, job(900, record="900"), job(901, record="901")])
    assert len(alike) == 6 + 2
    assert sum(map(len, alike.values())) == 701
    assert all(len({(each.time_limit, each.constraint) for each in some}) == 1 for some in alike.values())
    assert len(signs.stand_ins(jobs[:500])) == 500


def holds(after, *harms, jobs=(), before="PartitionName=p Nodes=ALL\n"):
    live = release(before)
    return decide(change(live, release(after)), running(live, *jobs, harms=list(harms)))


def test_a_harm_holds_only_while_its_jobs_are_there():
    harm = Harm(kind="stranded", at=AT, words="PartitionTimeLimit", jobs=[queued(7), queued(8)])
    [hold] = holds("PartitionName=p Nodes=ALL MaxTime=1\n", harm, jobs=[queued(8)])
    assert (found([hold]), hold.jobs) == (["jobs-would-be-stranded extra.conf:2"], [queued(8)])
    assert holds("PartitionName=p Nodes=ALL MaxTime=1\n", harm) == []


def test_a_job_that_a_guard_names_is_not_named_again():
    doomed = queued(7, partitions=("p",))
    both = holds("", Harm(kind="lost", at=AT, words="", jobs=[doomed]), jobs=[doomed])
    assert [each.finding.id for each in both] == ["partition-in-use"]


def test_a_replay_that_could_not_be_run_holds():
    live = release()
    snapshot = running(live, harms=Unknown("There is no gzip."))
    [hold] = decide(change(live, release("MaxStepCount=9\n")), snapshot)
    assert (hold.finding.id, "no gzip" in hold.finding.message) == ("jobs-unknown", True)


def packed(*texts):
    return b"".join((len(text) + 1).to_bytes(4) + text.encode() + b"\0" + b"\0\0\1\7" for text in texts)


def unpacked(data):
    texts = []
    while data:
        length = int.from_bytes(data[:4])
        assert data[3 + length] == 0
        texts.append(data[4 : 4 + length].partition(b"\0")[0].decode())
        data = data[8 + length :]
    return texts


@pytest.mark.parametrize("seed", range(10))
def test_every_address_and_inline_script_is_erased_and_nothing_else(seed):
    erased = {
        "10.0.0.7": "0",
        "192.168.100.200": "0",
        "fd00:10:244::5": "::",
        "::ffff:10.0.0.7": "0",
        "gpu-7.cluster.local": "0",
        "sbatch -N2 --wrap=export KEY=hunter2": " " * 36,
        "/usr/bin/srun train --token=x": "/usr/bin/" + " " * 20,
    }
    kept = ["26.05.5", "gpu:a100:8", "1:00:00", "n[1-4]", "v1.2.3.4", "gpu-7", "x" * 300]
    texts = random.Random(seed).choices([*erased, *kept], k=40)
    data = scrubbed(packed(*texts), ["gpu-7.cluster.local"])
    assert unpacked(data) == [erased.get(text, text) for text in texts]
