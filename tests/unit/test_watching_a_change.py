"""Where to probe, which nodes to open, and when a change is bad."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from reconciler.findings import Origin
from reconciler.judge.edits import Edit
from reconciler.probe.evidence import AFTER_PROOF_SECONDS, needs_jobs, renew, take_in
from reconciler.probe.moves import GATE_SECONDS, next_moves
from reconciler.probe.verdict import blame_earlier, is_bad
from reconciler.slurm.queue import PROBE
from reconciler.state.watch import Excuse, Try, Undo
from reconciler.sync.steps.close_gate import new_watch
from tests.support.guards import job
from tests.support.watches import SINCE, drained, look, watch

WAITING = job(50, state="PENDING", reason="Resources")
PROBE_FAILED = "the probe was FAILED, NonZeroExitCode"


def step(watched, seen):
    take_in(watched, seen)
    return next_moves(watched, seen)


def probe(state, **fields):
    return job(9, state=state, name=PROBE, user="root", **fields)


def test_each_set_gets_one_probe_and_stays_closed_meanwhile():
    moves = step(watch(), look(cpu=["ALLOCATED", "IDLE", "IDLE"], gpu=["IDLE"]))
    assert (moves.probes, moves.gated) == (["cpu-1", "gpu-0"], {"cpu-0", "cpu-1", "cpu-2", "gpu-0"})


def test_a_set_opens_once_its_probe_has_passed_and_is_watched_for_a_while():
    watched = watch(tries={"cpu-0": Try(since=SINCE, job="9")})
    moves = step(watched, look(probe("COMPLETED"), cpu=["IDLE", "IDLE"]))
    assert (watched.unproved, moves.probes, moves.gated) == ([], [], set())
    assert watched.until == SINCE + 1 + AFTER_PROOF_SECONDS


def test_a_node_that_comes_free_goes_to_a_waiting_job_and_only_that_node():
    moves = step(watch(), look(WAITING, cpu=["IDLE"] * 3))
    assert (moves.probes, moves.gated) == ([], {"cpu-1", "cpu-2"})


def test_a_node_that_was_idle_before_the_change_is_probed_though_jobs_wait():
    assert step(watch(spare=["cpu-1"]), look(WAITING, cpu=["IDLE"] * 3)).probes == ["cpu-1"]


def test_an_open_node_that_no_job_takes_is_probed_after_all():
    watched = watch()
    assert step(watched, look(WAITING, cpu=["IDLE"] * 3)).probes == []
    assert step(watched, look(WAITING, after=7, cpu=["IDLE"] * 3)).probes == ["cpu-0"]


def test_busy_nodes_with_room_are_opened_ever_faster():
    watched, closed = watch(), []
    for after in (1, 7, 13, 19):
        closed.append(len(step(watched, look(WAITING, after=after, cpu=["MIXED"] * 8)).gated))
    assert closed == [7, 6, 4, 0]


@pytest.mark.parametrize(
    ("started", "reason", "is_proved"),
    [(SINCE + 1, "None", True), (SINCE + 1, "Prolog", False), (SINCE - 5, "None", False)],
)
def test_a_users_job_proves_a_set_only_once_it_has_got_past_the_new_prolog(started, reason, is_proved):
    watched = watch()
    take_in(
        watched, look(job(7, nodes=("cpu-0",), started=started, reason=reason), after=9, cpu=["ALLOCATED"])
    )
    assert (watched.unproved == []) == is_proved


def test_a_users_job_that_fails_closes_its_node_again_and_is_checked_by_a_probe():
    watched = watch(tries={"cpu-0": Try(since=SINCE)})
    failed = job(7, state="FAILED", nodes=("cpu-0",), started=SINCE)
    moves = step(watched, look(failed, WAITING, cpu=["IDLE", "ALLOCATED"]))
    assert (moves.probes, moves.gated, watched.failed) == (["cpu-0"], {"cpu-0", "cpu-1"}, {})


def test_a_set_that_a_users_job_has_opened_is_probed_once_a_node_is_not_wanted():
    watched, users = watch(), job(7, nodes=("cpu-0",), started=SINCE)
    moves = step(watched, look(users, WAITING, after=9, cpu=["ALLOCATED", "IDLE", "IDLE"]))
    assert (watched.unproved, moves.probes, moves.gated) == ([], [], set())
    moves = step(watched, look(users, after=9, cpu=["ALLOCATED", "IDLE", "IDLE"]))
    assert (moves.probes, moves.gated) == (["cpu-1"], {"cpu-1"})

    watched.tries["cpu-1"] = Try(since=SINCE, job="9")
    assert step(watched, look(probe("RUNNING"), cpu=["IDLE", "MIXED", "IDLE"])).probes == []
    assert step(watched, look(probe("COMPLETED"), cpu=["IDLE"] * 3)).probes == []
    assert step(watched, look(cpu=["IDLE"] * 3)).probes == []


@pytest.mark.parametrize(("unprobed", "bad"), [(["cpu"], True), ([], False)])
def test_users_jobs_do_not_outvote_two_failed_probes_unless_another_has_passed(unprobed, bad):
    failed = dict.fromkeys(["cpu-0", "cpu-1"], PROBE_FAILED)
    watched = watch(unproved=[], unprobed=unprobed, started_on="cpu-[0-8]", failed=failed)
    assert is_bad(watched, look(cpu=["IDLE"] * 9)) == bad


@pytest.mark.parametrize(("state", "is_read"), [("IDLE", True), ("ALLOCATED", False)])
def test_the_queue_is_read_before_a_late_probe_and_not_while_none_could_run(state, is_read):
    assert needs_jobs(watch(unproved=[], unprobed=["cpu"]), look(cpu=[state])) == is_read


def test_the_gate_has_an_end():
    assert step(watch(), look(WAITING, after=GATE_SECONDS, cpu=["ALLOCATED"] * 2)).gated == set()


@pytest.mark.parametrize(
    ("states", "worked_on", "bad"),
    [
        ([drained(), "IDLE"], 0, False),
        ([drained(), "ALLOCATED"], 0, False),
        ([drained()], 0, True),
        ([drained(), drained("Epilog error"), "IDLE"], 0, True),
        (["IDLE"] * 2 + [drained()] * 2, 2, True),
        (["IDLE"] * 3 + [drained()] * 2, 3, False),
        ([drained(at=SINCE - 1)] * 2, 0, False),
        ([drained("Prolog error, and a bad fan")] * 2, 0, False),
    ],
)
def test_when_a_change_is_bad(states, worked_on, bad):
    jobs = [job(n + 1, state="COMPLETED", nodes=(f"cpu-{n}",), started=SINCE) for n in range(worked_on)]
    watched, seen = watch(), look(*jobs, cpu=states)
    take_in(watched, seen)
    assert is_bad(watched, seen) == bad


def test_jobs_that_are_still_running_say_nothing_for_an_epilog():
    jobs = [job(n + 1, nodes=(f"cpu-{n}",), started=SINCE) for n in range(9)]
    watched, seen = watch(), look(*jobs, after=9, cpu=["ALLOCATED"] * 9 + [drained("Epilog error")] * 2)
    take_in(watched, seen)
    assert is_bad(watched, seen)


def test_jobs_that_have_worked_still_count_once_slurm_has_forgotten_them():
    jobs = [job(n + 1, state="COMPLETED", nodes=(f"cpu-{n}",), started=SINCE) for n in range(3)]
    watched, later = watch(), look(cpu=["IDLE"] * 5)
    take_in(watched, look(*jobs, cpu=["IDLE"] * 3 + [drained()] * 2))
    take_in(watched, later)
    assert not is_bad(watched, later)


def test_a_set_with_no_worker_in_service_has_proved_nothing():
    watched = watch()
    take_in(watched, look(cpu=[drained("NHC: failed")] * 2))
    assert watched.unproved == ["cpu"]


def test_with_no_probe_many_users_failing_is_a_bad_change():
    jobs = [
        job(n, state="FAILED", user=f"u{n % 2}", nodes=(f"cpu-{n % 2}",), started=SINCE) for n in range(1, 6)
    ]
    watched, seen = watch(refused={"cpu": "no account"}), look(*jobs, cpu=["IDLE"] * 2)
    take_in(watched, seen)
    assert is_bad(watched, seen)


def test_a_change_that_fails_on_one_set_is_bad_though_it_works_on_another():
    watched, seen = watch(started_on="cpu-[0-2]"), look(cpu=["IDLE"] * 3, gpu=[drained()] * 2)
    take_in(watched, seen)
    assert is_bad(watched, seen)


def test_the_last_node_is_probed_only_with_the_first_back_in_service_and_a_sick_one_is_drained_again():
    watched = watch()
    moves = step(watched, look(cpu=[drained(), "IDLE"]))
    assert (moves.probes, moves.lend, moves.gated) == (["cpu-1"], ["cpu-0"], {"cpu-0", "cpu-1"})

    watched.tries["cpu-1"] = Try(since=SINCE, job="9")
    assert step(watched, look(probe("COMPLETED"), cpu=["IDLE", "IDLE"])).drain_again == ["cpu-0"]


def test_a_probe_that_slurm_has_requeued_has_failed():
    watched = watch(tries={"cpu-0": Try(since=SINCE, job="9")})
    assert take_in(watched, look(probe("PENDING", reason="BeginTime"), cpu=["IDLE"])) == ["9"]
    assert [*watched.failed] == ["cpu-0"]


@pytest.mark.parametrize(
    ("state", "node", "failed"),
    [
        ("RUNNING", "ALLOCATED+NOT_RESPONDING", ["cpu-0"]),
        ("CONFIGURING", "ALLOCATED+POWERED_DOWN", []),
        ("CONFIGURING", "ALLOCATED+NOT_RESPONDING+POWERING_UP", []),
    ],
)
def test_a_silent_node_fails_its_probe_unless_it_is_still_being_woken_for_it(state, node, failed):
    watched = watch(tries={"cpu-0": Try(since=SINCE, job="9")})
    given_up = take_in(watched, look(probe(state, nodes=("cpu-0",)), cpu=[node]))
    assert ([*watched.failed], given_up) == (failed, ["9"] * len(failed))


def test_a_probe_that_an_earlier_watch_has_left_waiting_is_cancelled_at_the_first_look():
    watched, seen = watch(unproved=[], loaded_at=0), look(probe("PENDING"), WAITING, cpu=[drained("fan")])
    assert needs_jobs(watched, seen)
    assert take_in(watched, seen) == ["9"]


def test_a_probe_that_a_limit_keeps_waiting_is_given_up_and_blames_nothing():
    watched = watch(tries={"cpu-0": Try(since=SINCE, job="9")})
    assert take_in(watched, look(probe("PENDING", reason="QOSMinGRES"), cpu=["IDLE"])) == ["9"]
    assert (watched.failed, [*watched.refused]) == ({}, ["cpu"])


def test_a_change_that_fails_on_the_only_worker_of_a_set_is_bad_though_another_set_works():
    watched, seen = watch(started_on="cpu-0"), look(cpu=["IDLE"], gpu=[drained()])
    take_in(watched, seen)
    assert is_bad(watched, seen)


@pytest.mark.parametrize(
    ("words", "after", "other", "bad"),
    [
        (PROBE_FAILED, GATE_SECONDS - 1, "ALLOCATED", False),
        (PROBE_FAILED, GATE_SECONDS, "ALLOCATED", True),
        (PROBE_FAILED, GATE_SECONDS, "IDLE", False),
        ("Prolog error", GATE_SECONDS, "ALLOCATED", False),
    ],
)
def test_the_gate_does_not_open_on_a_failed_probe_that_no_second_worker_has_answered(
    words, after, other, bad
):
    watched = watch(unprobed=["cpu"], failed={"cpu-0": words})
    assert is_bad(watched, look(after=after, cpu=["IDLE", other])) == bad


def test_only_new_pods_prove_a_roll_and_the_first_to_fail_waits_for_a_second():
    watched, seen = (
        watch(unproved=[], rolls=["cpu"], started_on="cpu-1,gpu-0"),
        look(cpu=["IDLE"] * 2, gpu=["IDLE"]),
    )
    renew(watched, {"cpu"}, seen)
    assert (watched.unproved, watched.started_on) == (["cpu"], "gpu-0")
    on_an_old_pod = job(7, state="COMPLETED", nodes=("cpu-0",), started=SINCE + 1)
    moves = step(watched, replace(seen, jobs=[on_an_old_pod], left_out={"cpu-0"}))
    assert (moves.probes, moves.gated) == (["cpu-1"], {"cpu-1"})

    seen = replace(look(cpu=["IDLE", drained()], gpu=["IDLE"]), left_out={"cpu-0"})
    take_in(watched, seen)
    assert not is_bad(watched, seen)


@pytest.mark.parametrize(
    ("usual", "reason", "counted"),
    [
        (["cpu-0"], "Prolog error", 2),
        (["cpu-0", "gpu-0"], "Prolog error", 0),
        (["cpu-0", "gpu-0"], "Epilog error", 2),
    ],
)
def test_an_excused_change_is_still_watched_for_what_does_not_happen_without_it(usual, reason, counted):
    watched = watch(excuse=Excuse(inputs="i", failed=dict.fromkeys(usual, "Prolog error"), sets=[]))
    take_in(watched, look(cpu=[drained(reason)] * 3))
    assert len(watched.failed) == counted


def test_a_drain_by_an_earlier_changes_script_that_was_still_running_is_not_counted():
    watched = watch(undo=Undo(since=1, began=SINCE, lagging="cpu-0"))
    take_in(watched, look(cpu=[drained("Epilog error")] * 2))
    assert [*watched.failed] == ["cpu-1"]


def test_a_script_is_watched_until_a_users_job_has_met_it():
    watched = watch(suspects={"prolog.d/10": Origin("a")}, tries={"cpu-0": Try(since=SINCE, job="9")})
    take_in(watched, look(probe("COMPLETED"), cpu=["IDLE"]))
    assert watched.until == SINCE + 86400
    take_in(watched, look(job(7, state="COMPLETED", nodes=("cpu-0",), started=SINCE), cpu=["IDLE"]))
    assert watched.until == SINCE + 1 + AFTER_PROOF_SECONDS


@pytest.mark.parametrize(
    ("first", "edited", "second", "fallback"),
    [
        ({}, "tmpfs", {"unprobed": [""]}, "f"),
        ({"served": ["prolog"]}, "tmpfs", {}, "second"),
        ({}, "prolog.d/20", {}, "second"),
        ({}, "tmpfs", {"unprobed": ["cpu"]}, "second"),
        ({}, "tmpfs", {"served": ["prolog"]}, "second"),
        ({}, "tmpfs", {"failed": {"cpu-0": "Epilog error"}}, "second"),
    ],
)
def test_a_prolog_that_only_probes_have_met_is_blamed_even_after_the_next_change(
    first, edited, second, fallback
):
    last = watch(unproved=[], suspects={"prolog.d/10": Origin("a")}, **first)
    good = SimpleNamespace(digest="second", revision="b")
    watched = new_watch([Edit(kind="key", name=edited, at=Origin("b"))], good, last, SINCE)
    watched = watched.model_copy(update={"failed": {"cpu-0": "Prolog error"}, **second})
    blame_earlier(watched, look(cpu=["IDLE"]))
    assert watched.fallback == fallback


@pytest.mark.parametrize(
    ("state", "ending", "served", "bad"),
    [
        ("IDLE", "COMPLETED", [], True),
        (drained(), "PENDING", [], False),
        ("IDLE", "COMPLETED", ["prolog"], False),
    ],
)
def test_a_node_that_the_first_users_job_drains_in_a_new_script_is_probed(state, ending, served, bad):
    watched = watch(unproved=[], suspects={"prolog.d/10": Origin("a")}, started_on="cpu-1", ended_on="cpu-1")
    moves = step(watched, look(cpu=[drained(), "IDLE"]))
    assert (moves.lend, moves.gated, moves.probes) == (["cpu-0"], {"cpu-0"}, [])
    assert step(watched, look(cpu=["IDLE", "IDLE"])).probes == ["cpu-0"]

    watched.tries["cpu-0"], watched.served = Try(since=SINCE, job="9"), served
    take_in(watched, seen := look(probe(ending), cpu=[state, "IDLE"]))
    assert is_bad(watched, seen) == bad
    assert bad or (next_moves(watched, seen).gated, watched.doubt) == (set(), None)


def test_a_drain_by_a_script_that_has_not_changed_is_left_alone():
    watched = watch(unproved=[], suspects={"epilog.d/10": Origin("a")}, started_on="cpu-1")
    assert step(watched, look(cpu=[drained(), "IDLE"])).lend == []


@pytest.mark.parametrize(("has_rolled", "counted"), [(False, 0), (True, 2)])
def test_new_pods_that_slurm_refuses_count_only_once_the_roll_has_renewed_their_nodes(has_rolled, counted):
    watched = watch(rolls=["cpu"], has_rolled=has_rolled)
    take_in(watched, look(cpu=[drained("gres/nic count too low", state="IDLE+DRAIN+INVALID_REG")] * 2))
    assert len(watched.failed) == counted


ADAS = job(7, state="FAILED", user="ada", account="physics", nodes=("cpu-0",), started=SINCE)
REQUEUED = replace(ADAS, state="PENDING", reason="BeginTime", nodes=(), submitted=SINCE, restarts=1)


@pytest.mark.parametrize(
    ("changed", "served", "seen", "is_doubted"),
    [
        ("x.sh taskprolog", [], ADAS, True),
        ("prologslurmctld", [], REQUEUED, True),
        ("prologslurmctld", [], replace(REQUEUED, restarts=0), False),
        ("tmpfs", [], ADAS, False),
        ("taskprolog", ["epilog", "prolog"], ADAS, False),
        ("taskprolog", [], replace(ADAS, user="root"), False),
    ],
)
def test_when_the_probe_runs_again_as_the_owner_of_a_failed_job(changed, served, seen, is_doubted):
    watched = watch(unproved=[], suspects={changed: Origin("a")}, served=served, started_on="cpu-1")
    moves = step(watched, look(seen, cpu=["IDLE"] * 2))
    assert (watched.probe_as, moves.probes) == ((("ada", "physics"), ["cpu-0"]) if is_doubted else (None, []))


def test_an_excused_change_is_bad_after_all_if_every_users_job_fails():
    jobs = [replace(ADAS, id=str(n), user=f"u{n % 2}", nodes=(f"cpu-{n % 2}",)) for n in range(5)]
    watched = watch(unproved=[], excuse=Excuse(inputs="i", failed={}, sets=["cpu"]))
    take_in(watched, seen := look(*jobs, cpu=["IDLE"] * 2))
    assert is_bad(watched, seen)
