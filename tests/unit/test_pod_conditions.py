from reconciler.components.conditions.changes import changes, removals
from tests.support.guards import node

READY = {"type": "Ready", "status": "True"}


def shown(conditions):
    return {each["type"]: (each["status"], each["message"]) for each in conditions}


def test_a_draining_node_shows_its_reason_and_its_job():
    assert shown(changes([READY], node("n", "MIXED+DRAIN", Reason="fan [root@5]"), "t")) == {
        "SlurmDrain": ("True", "fan"),
        "SlurmNodeStateDrain": ("True", "fan"),
        "SlurmRunning": ("True", ""),
        "SlurmNotResponding": ("False", ""),
    }


def test_only_what_has_changed_is_written():
    present = changes([], node("n", "IDLE"), "t0")
    # Kubernetes leaves an empty message out.
    stored = [{key: value for key, value in each.items() if value} for each in present]

    assert changes(stored, node("n", "IDLE"), "t1") == []
    assert shown(changes(stored, node("n", "ALLOCATED"), "t1")) == {"SlurmRunning": ("True", "")}
    assert {each["status"] for each in changes(stored, None, "t1")} == {"Unknown"}


def test_a_new_reason_is_no_transition():
    present = changes([], node("n", "IDLE+DRAIN", Reason="a"), "t0")

    later = changes(present, node("n", "IDLE+DRAIN", Reason="b"), "t1")

    assert [(each["message"], each["lastTransitionTime"]) for each in later] == [("b", "t0")] * 2


def test_turning_them_off_removes_only_ours():
    assert removals([READY]) == []
    assert len(removals([READY, *changes([], None, "t")])) == 4
