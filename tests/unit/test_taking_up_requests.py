"""What approve, retry, handover and suspend leave in a record."""

import pytest

from reconciler.findings import Origin, error
from reconciler.state.record import Approval, Failed, Hazard, Record
from reconciler.state.requests import (
    APPROVED,
    APPROVED_BY,
    APPROVED_HOLDS,
    NEXT_OWNER,
    RETRY,
    SUSPENDED,
    approval_of,
    take_up,
    token_of,
)
from reconciler.state.status import State, Status

ONE, TWO = Hazard("partition-in-use", "one", ((7, 7),)), Hazard("partition-in-use", "two", ((5, 5),))


def held(*hazards, **fields):
    status = Status(name="lab", namespace="lab", state=State.HELD, desired_revision="b")
    usual = {"source": "ours", "status": status, "held": list(hazards), "held_inputs": "inputs of b"}
    return Record.empty().model_copy(update=usual | fields)


def test_an_approval_is_noted_with_its_commit_and_inputs_and_is_then_done_with():
    record = held(ONE)
    asked = {**approval_of("b", [ONE]), APPROVED_BY: "ada"}
    assert take_up(record, asked) == [APPROVED, APPROVED_HOLDS, APPROVED_BY]
    assert record.approval == Approval(revision="b", inputs="inputs of b", hazards=[ONE], by="ada")


def test_an_approval_covers_what_its_author_saw_and_not_what_is_held_by_now():
    record = held(Hazard("partition-in-use", "one", ((8, 8),)), TWO)
    take_up(record, approval_of("b", [ONE]))
    assert record.approved == [ONE]


def test_a_bare_commit_id_approves_the_holds_that_the_record_shows():
    record = held(ONE, TWO)
    assert take_up(record, {APPROVED: "b"}) == [APPROVED]
    assert record.approved == [ONE, TWO]


@pytest.mark.parametrize("record", [held(ONE), held(ONE, status=None)], ids=["another commit", "no status"])
def test_an_approval_of_a_commit_that_is_not_waiting_is_dropped(record):
    assert take_up(record, approval_of("a", [ONE])) == [APPROVED, APPROVED_HOLDS]
    assert record.approval is None


@pytest.mark.parametrize("text", ["", "all", "null", "{}", '[{"subject": "one"}]', "[" * 10_000], ids=len)
def test_a_list_of_holds_that_cannot_be_read_approves_none(text):
    record = held(ONE)
    take_up(record, {APPROVED: "b", APPROVED_HOLDS: text})
    assert record.approved == []


@pytest.mark.parametrize(("revision", "inputs"), [("b", ""), ("a", "inputs of b")])
def test_a_second_approval_of_the_same_change_adds_to_the_first(revision, inputs):
    record = held(TWO, approval=Approval(revision=revision, inputs=inputs, hazards=[ONE]))
    for _ in range(2):
        take_up(record, approval_of("b", [TWO]))
        assert record.approved == [ONE, TWO]


@pytest.mark.parametrize(("theirs", "ours"), [("inputs of a", "inputs of b"), ("", "")])
def test_an_approval_does_not_inherit_from_that_of_another_change(theirs, ours):
    record = held(TWO, held_inputs=ours, approval=Approval(revision="a", inputs=theirs, hazards=[ONE]))
    take_up(record, approval_of("b", [TWO]))
    assert record.approved == [TWO]


def test_a_retry_forgets_which_change_failed_and_keeps_why():
    why = [error("slurm-refused", Origin("extra.conf"), "No.", "Mend it.")]
    record = held(failed=Failed(revision="b", inputs="inputs of b", findings=why))
    assert take_up(record, {RETRY: "now"}) == [RETRY]
    assert record.failed == Failed(findings=why)


def test_a_retry_with_nothing_to_try_again_is_dropped():
    record = held()
    assert take_up(record, {RETRY: "now"}) == [RETRY]
    assert record == held()


def test_a_handover_stays_until_the_next_owner_has_the_record():
    assert take_up(held(), {NEXT_OWNER: "theirs"}) == []
    assert take_up(held(source="theirs"), {NEXT_OWNER: "theirs"}) == [NEXT_OWNER]


def test_a_suspension_stays_and_no_other_request_is_made_up():
    record = held(ONE, failed=Failed(revision="b"))
    assert take_up(record, {SUSPENDED: "true"}) == []
    assert record == held(ONE, failed=Failed(revision="b"))


def test_the_token_changes_with_a_subject_or_a_newer_job():
    lists = [[ONE], [TWO], [ONE, TWO], [Hazard("partition-in-use", "one", ((8, 8),))]]
    assert len({token_of(each) for each in lists}) == len(lists)
    assert token_of([]) == ""
