"""The Pod scheduler's decisions: a gang's Pods and jobs in, moves out."""

import random
from dataclasses import replace

import pytest

from reconciler.components.scheduler.decide import Evict, Finish, Place, Queued, Release, Submit, Wait, decide
from reconciler.components.scheduler.gangs import gangs_of
from reconciler.components.scheduler.jobs import End, Placeholder
from reconciler.components.scheduler.pods import Claim, Needs, Pod

WORKERS = ("w0", "w1", "w2")


def pod(name, job="", worker="", restarts="0", **more):
    claim = Claim("c", "g", job, worker, restarts if worker else "") if job else None
    node = f"under-{worker}" if worker else ""
    return Pod(
        **{"namespace": "n", "name": name, "uid": name, "gang": "g", "claim": claim, "node": node} | more
    )


def job(id="1", state="RUNNING", size=1, **more):
    workers = () if state == "PENDING" else WORKERS[:size]
    fields = {"namespace": "n", "gang": "g", "shape": Needs().shape, "user": "ada", "workers": workers}
    return Placeholder(id=id, state=state, size=size, **fields | more)


def moves(pods, jobs, size=1):
    return decide(pods, jobs, ["ada"], lambda: size)


def kinds(pods, jobs, size=1):
    return [type(each) for each in moves(pods, jobs, size)]


def test_a_gang_gets_its_job_once_it_is_whole():
    assert kinds([pod("a"), pod("b"), pod("c", is_gated=True)], [], 3) == [Wait]
    assert moves([pod("a"), pod("b")], [], 2) == [Submit([pod("a"), pod("b")])]


def test_a_gang_that_waits_for_its_job_does_not_ask_for_its_size():
    pods, queued = [pod("a", "1"), pod("b", "1")], job(state="PENDING", size=2)

    assert decide(pods, [queued], [], lambda: 1 // 0) == [Queued(pods, queued)]


@pytest.mark.parametrize("starting", [job(state="CONFIGURING"), job(reason="Prolog")])
def test_no_pod_is_placed_before_the_prolog_is_over(starting):
    assert kinds([pod("a", "1")], [starting]) == [Queued]


def test_ranks_follow_the_order_of_slurms_nodes():
    [place] = moves([pod("a", "1", rank=10), pod("b", "1", rank=2)], [job(size=2)], 2)

    assert ([each.name for each in place.pods], place.workers) == (["b", "a"], ["w0", "w1"])


def test_a_job_from_before_a_crash_is_taken_up_unless_a_stranger_owns_it():
    assert kinds([pod("a")], [job()]) == [Place]
    assert moves([pod("a")], [stranger := job(user="eve")]) == [Finish([pod("a")], stranger)]


def test_of_two_jobs_the_one_that_the_pod_names_stays():
    assert moves([pod("a", "2")], [job("1"), job("2", "PENDING")]) == [Finish([pod("a", "2")], job("1"))]


def test_a_waiting_pod_goes_with_a_cancelled_job_and_outlives_a_forgotten_one():
    assert kinds([pod("a", "1")], [job(state="CANCELLED")]) == [Evict]
    assert kinds([pod("a", "1")], []) == [Submit]


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        ([], [Evict]),
        ([job(state="NODE_FAIL")], [Evict]),
        ([job(state="COMPLETING")], [Evict, Finish]),
        ([job(state="SUSPENDED")], [Evict, Finish]),
        ([job(state="PENDING")], [Evict, Finish]),
        ([job(restarts="1")], [Evict, Finish]),
        ([job(workers=("w1",))], [Evict, Finish]),
        ([job()], []),
    ],
)
def test_a_bound_pod_stays_only_in_the_run_that_placed_it(jobs, expected):
    assert kinds([pod("a", "1", "w0")], jobs) == expected


def test_a_job_ends_only_after_a_write_to_each_pod_that_seems_to_wait():
    done, maybe_bound = pod("a", "1", "w0", phase="Succeeded"), pod("b")

    assert moves([done, maybe_bound], [job()]) == [Finish([maybe_bound], job(), End.COMPLETED)]


def test_another_clusters_pod_is_left_out_unless_our_job_holds_it():
    waiting, bound = pod("a", "1"), pod("b", "1", "w0")

    assert gangs_of([waiting, bound], [job()], "other")["n", "g"].pods == [bound]
    assert gangs_of([waiting, bound], [], "other") == {}


def test_a_worker_is_released_only_when_every_pod_has_stopped():
    ending = [job(state="COMPLETING", size=2)]
    done = pod("a", "1", "w0", phase="Failed", is_leaving=True)

    assert kinds([done, pod("b", "1", "w1", is_leaving=True)], ending) == []
    assert kinds([done], ending) == [Release]


@pytest.mark.parametrize(
    ("facts", "end"),
    [
        ({"phase": "Succeeded"}, End.COMPLETED),
        ({"phase": "Failed"}, End.FAILED),
        ({"phase": "Failed", "is_leaving": True}, End.CANCELLED),
    ],
)
def test_the_job_ends_as_its_pods_have(facts, end):
    pods = [pod("a", "1", "w0", phase="Succeeded"), pod("b", "1", "w1", **facts)]

    assert moves(pods, [job(size=2)], 2) == [Finish([], job(size=2), end)]


def test_a_gang_that_is_short_keeps_its_turn_and_takes_no_nodes():
    assert kinds([pod("a", "1")], [job(state="PENDING", size=2)], 2) == [Queued]
    assert moves([pod("a", "1")], [job(size=2)], 2) == [Finish([pod("a", "1")], job(size=2))]


def test_a_gang_that_is_scaled_while_it_waits_gets_another_job():
    assert kinds([pod("a", "1"), pod("b", "1"), pod("c")], [job(state="PENDING", size=2)], 3) == [Finish]


def test_a_free_place_goes_only_to_a_pod_of_the_same_requests():
    greedy = pod("b", needs=Needs(requests=(("cpu", 64),)))

    place, wait = moves([pod("a", "1", "w0"), greedy, pod("c")], [job(size=2)], 2)

    assert (place.pods, place.workers, wait.pods) == ([pod("c")], ["w1"], [greedy])


def test_a_pod_that_came_with_its_node_is_left_alone():
    assert moves([pod("a", node="anywhere")], []) == []


def test_a_pod_stuck_on_a_dead_machine_does_not_keep_its_successor_waiting():
    assert kinds([pod("a", "1", "w0", is_leaving=True), pod("b")], [job(state="NODE_FAIL")]) == [Submit]


def random_gang(chance):
    size = chance.randint(1, 3)
    states = ["PENDING", "RUNNING", "RUNNING", "RUNNING", "COMPLETING", "SUSPENDED", "CANCELLED"]
    jobs = [
        job(id, chance.choice(states), size, restarts=chance.choice("0001"))
        for id in chance.sample("123", chance.randint(0, 2))
    ]
    pods = []
    for name, worker in zip("abcd", [*WORKERS, ""], strict=True):
        id = chance.choice(["", "1", "1", "2"])
        made = pod(
            name, id, worker if id and chance.random() < 0.5 else "", is_leaving=chance.random() < 0.15
        )
        is_done = made.node and chance.random() < 0.2
        pods += [replace(made, phase="Succeeded") if is_done else made] * (chance.random() < 0.7)
    return pods, jobs, size


@pytest.mark.parametrize("seed", range(5))
def test_whatever_a_crash_has_left_no_move_breaks_a_rule(seed):
    chance, seen = random.Random(seed), set()
    for _ in range(3000):
        pods, jobs, size = random_gang(chance)
        bound = [each for each in pods if each.is_bound]
        for move in moves(pods, jobs, size):
            seen.add(type(move))
            using = [each for each in bound if each.claim.job == getattr(move, "job", job("0")).id]
            match move:
                case Submit(members):
                    assert len(members) == size
                    assert not any(each.is_open for each in jobs)
                case Place(members, running, workers):
                    assert running.has_started
                    assert all(each.is_waiting for each in members)
                    assert using or len(members) == running.size
                    assert len(members) <= len(workers) <= running.size - len(using)
                    assert not {*workers} & {each.claim.worker for each in using}
                case Release():
                    assert not using
                case Evict(victims):
                    places = {(j.id, w, j.restarts) for j in jobs if j.state == "RUNNING" for w in j.workers}
                    assert not any((p.claim.job, p.claim.worker, p.claim.restarts) in places for p in victims)
        if not any(each.is_waiting or each.is_bound for each in pods):
            assert {*kinds(pods, jobs, size)} <= {Finish, Release}
            assert bool(moves(pods, jobs, size)) == any(not each.has_ended for each in jobs)
    assert seen == {Submit, Queued, Wait, Place, Evict, Finish, Release}
