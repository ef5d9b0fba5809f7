"""The helpers that checks wait with, on a subject that gives prepared answers."""

import pytest

from conformance.subjects.commands import SlurmCommands
from conformance.subjects.whole import await_record


class Scripted(SlurmCommands):
    def __init__(self, *answers):
        self.answers = list(answers)

    def sh(self, script, *, check=True):
        return self.answers.pop(0)

    def diagnostics(self):
        return ""


def test_a_running_job_has_not_started_until_its_script_says_so():
    subject = Scripted("7", "PENDING (null)", "RUNNING (null)", "RUNNING started")
    assert (subject.start_job(), subject.answers) == ("7", [])


def test_a_job_that_ends_before_its_script_starts_is_not_waited_for():
    with pytest.raises(RuntimeError, match="Job 7 was NODE_FAIL before its script started"):
        Scripted("7", "RUNNING (null)", "NODE_FAIL (null)").start_job()


def test_a_job_that_slurm_has_forgotten_has_not_completed():
    assert Scripted("7 RUNNING", "7 COMPLETING", "8 COMPLETED").await_end("7") == "FORGOTTEN"


def test_only_a_record_with_an_end_counts():
    answers = "", "sacct: error: Connection refused", "RUNNING|Unknown", "CANCELLED by 0|2026-01-02T03:04:05"
    assert await_record(Scripted(*answers), "7") == "CANCELLED"
