"""A wait's clock starts again when the change gets further, and at nothing else."""

import pytest

from reconciler.cluster.stops import Failure, Waiting
from reconciler.findings import Trouble
from reconciler.kube.errors import ApiError
from reconciler.state.record import Record
from reconciler.state.status import seconds_at
from reconciler.sync.context import Options
from reconciler.sync.deadlines import progress_after, within_deadline
from tests.support.guards import context

START, TIMEOUT = 1_800_000_000, 600


def after(last, seconds, what="a pod", *, steps_left=4, timeout=TIMEOUT, **waiting):
    return progress_after(last, steps_left, Waiting(what, **waiting), START + seconds, timeout)


def deadline(progress):
    return progress.wait.deadline and seconds_at(progress.wait.deadline) - START


def test_a_wait_has_a_reason_a_start_and_a_deadline():
    progress = after(None, 0)
    assert (progress.wait.reason, seconds_at(progress.wait.since), deadline(progress)) == (
        "a pod",
        START,
        600,
    )


def test_a_restart_of_the_daemon_does_not_reset_the_clock():
    stored = Record.empty().model_copy(update={"progress": {"r": after(None, 0)}}).dump()
    assert deadline(after(Record.load(stored).progress["r"], 500)) == 600


def test_a_new_pod_changes_the_reason_and_not_the_clock():
    progress = after(after(None, 0, "pod a"), 500, "pod b")
    assert (progress.wait.reason, deadline(progress)) == ("pod b", 600)


def test_the_same_wait_later_gives_nothing_new_to_store():
    assert after(after(None, 0), 500) == after(None, 0)


def test_a_later_step_resets_the_clock_however_much_it_has_left():
    assert deadline(after(after(None, 0), 500, steps_left=3, left=100)) == 1100


def test_fewer_things_left_reset_the_clock():
    assert deadline(after(after(None, 0, left=5), 500, left=4)) == 1100


def test_falling_back_and_catching_up_again_is_not_getting_further():
    progress = after(None, 0, left=2)
    for seconds, steps_left, left in [(100, 4, 3), (200, 4, 2), (300, 5, 1), (400, 4, 2)]:
        progress = after(progress, seconds, steps_left=steps_left, left=left)
        assert deadline(progress) == 600


def test_a_brief_wait_in_the_middle_of_a_roll_does_not_hide_the_rolls_progress():
    progress = after(after(None, 0, left=500), 100, "a reconfigure")
    assert deadline(after(progress, 500, left=400)) == 1100


def test_jobs_have_no_deadline_and_the_wait_for_them_keeps_its_start():
    progress = after(after(after(None, 0), 100, for_jobs=True), 900_000, for_jobs=True)
    assert (seconds_at(progress.wait.since), deadline(progress)) == (START + 100, None)


def test_time_spent_on_jobs_does_not_count_against_the_wait_after_them():
    assert deadline(after(after(None, 0, for_jobs=True), 900_000)) == 900_600


def test_what_may_rightly_take_longer_gets_longer_and_never_less():
    assert deadline(after(None, 0, at_least=1800)) == 1800
    assert deadline(after(None, 0, at_least=5)) == 600


def test_the_time_that_a_database_took_to_convert_does_not_count_against_the_wait_after_it():
    converting = after(after(None, 0, left=1), 100, left=1, at_least=86_400)
    assert deadline(converting) == 86_400
    assert deadline(after(converting, 7200, "slurmctld to restart")) == 7800


def test_a_raised_timeout_counts_from_the_same_start():
    assert deadline(after(after(None, 0), 700, timeout=3600)) == 3600


def test_the_reason_is_stored_short_and_without_secrets():
    reason = after(None, 0, "https://me:hunter2@host " + "x " * 2000).wait.reason
    assert "hunter2" not in reason
    assert len(reason) <= 1000


def test_a_stored_start_that_cannot_be_read_starts_the_clock_again():
    stored = Record.empty().model_copy(update={"progress": {"r": after(None, 0)}}).dump()
    damaged = Record.load(stored.replace(after(None, 0).wait.since, "yesterday"))
    assert deadline(after(damaged.progress["r"], 500)) == 1100


@pytest.mark.parametrize(
    ("record", "trouble", "raised"),
    [
        ({"pending": "r"}, Trouble("Slurm says: timeout"), Failure),
        ({"active": "r"}, Trouble("Slurm says: timeout"), Failure),
        ({"active": "r", "good": "r"}, Trouble("Slurm says: timeout"), Trouble),
        ({"active": "earlier"}, Trouble("The chart can't be fetched."), Trouble),
        ({"pending": "r"}, ApiError(0, "Kubernetes does not answer."), Trouble),
    ],
    ids=["half written", "not settled", "good", "not written", "Kubernetes"],
)
def test_a_slurm_that_never_answers_after_a_write_fails_that_write_in_the_end(record, trouble, raised):
    impatient = context(**record)
    impatient.options = Options(wait_timeout=0)
    with pytest.raises(raised), within_deadline(impatient, "r", 3):
        raise trouble


def test_the_commit_and_the_release_before_it_each_keep_their_own_clock():
    both = context(active="before", progress={"long gone": after(None, 0)})
    both.tried = "commit"
    for release in ("commit", "before"):
        with pytest.raises(Waiting), within_deadline(both, release, 3):
            raise Waiting("a pod")
    assert both.record.progress.keys() == {"commit", "before"}
