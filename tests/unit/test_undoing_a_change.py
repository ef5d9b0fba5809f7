"""What a rollback puts back, and whether the change was to blame after all."""

import pytest

from reconciler.probe.control import awaits_a_node, control_for, excuse_from
from reconciler.probe.evidence import take_in
from reconciler.probe.undoing import note_closed, to_put_back, undo_of
from reconciler.state.watch import Excuse, Undo
from tests.support.guards import job
from tests.support.watches import SINCE, drained, look, watch

INVALID = drained("Low RealMemory", state="IDLE+DRAIN+INVALID_REG")
VALID_AGAIN = drained("Low RealMemory")


def failed(*names):
    return dict.fromkeys(names, "Prolog error")


def test_an_admins_drain_that_slurm_has_overwritten_gets_its_reason_back():
    watched = watch()
    note_closed(watched, look(cpu=[drained("bad DIMM", at=1), "IDLE", drained("slurmcd: update")]))
    take_in(watched, look(cpu=[INVALID] * 3))
    moves = to_put_back(undo_of(watched), watched.closed, look(cpu=[VALID_AGAIN] * 3))
    assert (moves.resume, moves.keep_closed) == (["cpu-1", "cpu-2"], {"cpu-0": "bad DIMM"})


def test_a_drain_that_its_admin_has_lifted_is_not_brought_back():
    watched = watch()
    for state in (drained("bad DIMM", at=1), "IDLE", drained()):
        take_in(watched, look(cpu=[state]))
    assert watched.closed == {}


def test_a_node_that_slurm_still_refuses_keeps_no_other_waiting_and_is_resumed_later():
    held = job(7, state="PENDING", reason="launch failed requeued held", submitted=SINCE)
    moves = to_put_back(Undo(since=SINCE), {}, look(held, cpu=[INVALID, drained()]))
    assert (moves.resume, moves.release) == (["cpu-1"], [held])
    moves = to_put_back(moves.left, {}, look(after=99, cpu=[VALID_AGAIN, "IDLE"]))
    assert (moves.resume, moves.left) == (["cpu-0"], None)


def test_a_bad_epilog_that_outlasts_the_rollback_has_its_drain_lifted_once():
    left = to_put_back(Undo(since=SINCE), {}, look(cpu=["MIXED+COMPLETING", "IDLE"])).left
    late = drained("Epilog error", state="MIXED+DRAIN")
    moves = to_put_back(left, {}, look(after=20, cpu=[late, late]))
    assert (moves.resume, moves.left) == (["cpu-0"], None)


def test_an_undo_has_an_end():
    left = to_put_back(Undo(since=SINCE), {}, look(cpu=[INVALID])).left
    assert to_put_back(left, {}, look(after=601, cpu=[INVALID])).left is None


def test_the_control_prefers_untouched_nodes_but_a_lone_failure_is_tried_where_it_was():
    seen = look(cpu=[drained(), drained(), "IDLE"], gpu=["IDLE", drained()])
    control = control_for(watch(failed=failed("cpu-0", "cpu-1", "gpu-1")), seen)
    assert (control.unproved, control.spare) == (["cpu", "gpu"], ["cpu-2", "cpu-0", "gpu-1"])


@pytest.mark.parametrize(
    "fields", [{"closed": {"cpu-0": "fan"}}, {"excuse": Excuse(inputs="i", failed={}, sets=[])}]
)
def test_there_is_no_control_on_an_admins_drain_nor_a_second_one_for_a_change(fields):
    assert control_for(watch(failed=failed("cpu-0"), **fields), look(cpu=[drained()])).spare == []


def test_the_control_goes_by_its_own_nodes_alone():
    control = watch(phase="control", spare=["cpu-0"])
    take_in(control, look(cpu=["IDLE", drained("Epilog error"), drained("Epilog error")]))
    assert control.failed == {}


@pytest.mark.parametrize(
    ("failing", "passed", "sets"),
    [
        (["cpu-0", "cpu-1", "gpu-0"], "", ["cpu"]),
        (["cpu-0", "cpu-1"], "", None),
        (["cpu-0", "gpu-0"], "cpu-1", None),
        ([], "", None),
    ],
)
def test_a_change_is_excused_only_if_every_set_fails_without_it(failing, passed, sets):
    control = watch(spare=["cpu-0", "cpu-1", "gpu-0"], failed=failed(*failing), started_on=passed)
    excuse = excuse_from(control, look(cpu=["IDLE"] * 2, gpu=["IDLE"]), "i")
    assert (excuse and excuse.sets) == sets


@pytest.mark.parametrize(("after", "waits"), [(5, True), (20, False)])
def test_the_control_waits_a_little_for_a_resumed_node_to_answer(after, waits):
    assert awaits_a_node(watch(spare=["cpu-0"]), look(after=after, cpu=["IDLE+NOT_RESPONDING"])) == waits


@pytest.mark.parametrize(("began", "since"), [(0, 5), (9, SINCE)])
def test_a_rollback_reaches_back_to_an_earlier_change_only_if_that_was_never_undone(began, since):
    assert undo_of(watch(undo=Undo(since=5, began=began))).since == since
