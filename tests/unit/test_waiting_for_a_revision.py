import time
from dataclasses import replace

import pytest

from reconciler.findings import Origin, error
from reconciler.state.branch import Branch
from reconciler.state.queries import Known
from reconciler.state.record import Failed, Hazard, Record
from reconciler.state.requests import RETRY, approval_of
from reconciler.state.status import State, Status, timestamp

NEWEST, MIDDLE, OLDEST = (letter * 40 for letter in "cba")


def status(state, desired, live=None):
    return Status(name="x", namespace="x", state=state, desired_revision=desired, live_revision=live)


def outcome(revision, now, history=(), requests=(), **fields):
    record = Record.empty().model_copy(update={"status": now, "history": list(history), **fields})
    branch = Branch(source="source", revisions=[NEWEST, MIDDLE, OLDEST])
    found = Known(record, branch, now, dict(requests)).outcome_of(revision[:7])
    return found and found.state


@pytest.mark.parametrize("state", [State.APPLYING, State.DEGRADED, State.SUSPENDED])
def test_a_commit_that_may_yet_go_live_has_no_outcome(state):
    assert outcome(NEWEST, status(state, NEWEST)) is None


def test_a_commit_that_the_cluster_has_not_reached_has_no_outcome_even_if_it_had_one_before():
    assert outcome(NEWEST, status(State.LIVE, MIDDLE, MIDDLE), [status(State.REJECTED, NEWEST)]) is None


def test_a_commit_that_is_still_live_behind_a_rejected_one_is_live():
    assert outcome(MIDDLE, status(State.REJECTED, NEWEST, MIDDLE)) is State.LIVE


def test_an_overtaken_commit_has_its_own_outcome_or_else_the_next_ones():
    now = status(State.LIVE, NEWEST, NEWEST)
    assert outcome(MIDDLE, now, [status(State.REJECTED, MIDDLE)]) is State.REJECTED
    assert outcome(MIDDLE, now) is State.LIVE


def test_a_hold_that_has_just_been_approved_is_no_outcome():
    now, held = status(State.HELD, NEWEST), [Hazard("partition-in-use", "a")]
    assert outcome(NEWEST, now, held=held) is State.HELD
    assert outcome(NEWEST, now, requests=approval_of(NEWEST, held), held=held) is None


def test_a_hold_that_came_after_the_approval_is_the_outcome():
    seen, held = [Hazard("partition-in-use", "a")], [Hazard("partition-in-use", "b")]
    now = status(State.HELD, NEWEST)
    assert outcome(NEWEST, now, requests=approval_of(NEWEST, seen), held=held) is State.HELD


def test_a_rollback_that_is_about_to_be_tried_again_is_no_outcome():
    now, failed = status(State.ROLLED_BACK, NEWEST, MIDDLE), Failed(revision=NEWEST)
    assert outcome(NEWEST, now, failed=failed) is State.ROLLED_BACK
    assert outcome(NEWEST, now, requests={RETRY: "now"}, failed=failed) is None


@pytest.mark.parametrize(
    ("cause", "seconds", "good", "expected"),
    [
        ("worker-down", 90, None, State.DEGRADED),
        ("worker-down", 30, None, None),
        ("unreachable", 90, None, None),
        ("worker-down", 90, "an earlier release", None),
    ],
)
def test_a_new_cluster_whose_pods_keep_crashing_has_an_outcome_after_a_minute(cause, seconds, good, expected):
    found = error(cause, Origin("values.yaml", 1), "It can't start.", "Correct it.")
    now = replace(status(State.DEGRADED, NEWEST), findings=(found,), since=timestamp(time.time()))
    first = replace(now, since=timestamp(time.time() - seconds))
    assert outcome(NEWEST, now, [first], good=good) is expected
