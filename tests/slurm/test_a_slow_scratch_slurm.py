"""A scratch controller has no workers, and after some seconds it takes its nodes for unresponsive."""

from reconciler.judge import trial_jobs
from reconciler.judge.edits import Setup
from reconciler.judge.sandbox import Container
from reconciler.preflight.image import inspect
from tests.support.scratch_slurm import files_of, idle_container

CONF = """ClusterName=slow
SlurmctldHost=localhost
AuthType=auth/none
CredType=cred/none
MessageTimeout=3
PartitionName=all Nodes=ALL Default=YES
"""
# Only the first submission is late.
LATE = "[ -e /tmp/late ] || {{ touch /tmp/late; until sinfo -h -o %t | grep -qF '*'; do sleep 0.5; done; }}\n"


def test_a_submission_that_comes_that_late_is_not_blamed_on_the_files(lab, monkeypatch):
    monkeypatch.setattr(trial_jobs, "_SUBMIT", LATE + trial_jobs._SUBMIT)
    with idle_container(lab.image()) as shell:
        here, nodes = Container(shell, inspect(shell, "slurmctld")), {"one": {"cpus": "1"}}
        found = trial_jobs.admission(here, Setup(files_of(CONF)), nodes, trial_jobs.BARE_JOB, ["", "none"])
        assert shell.run("test -e /tmp/late").code == 0
    assert [*found] == ["none"]
