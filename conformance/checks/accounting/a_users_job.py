import json

from conformance.subjects.commands import SlurmCommands
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, await_record, declare, ssh
from conformance.suite.check import check, control, must_fail

_PROLOG = '#!/bin/sh\necho "$SLURM_JOB_USER" >/tmp/prolog.$SLURM_JOB_ID\n'
# The oldest version that 26.05 has, and the newest of 24.11.
_API = "v0.0.42"
# A Service leads to a pod only some time after the pod is ready.
_CURL = "curl -s --retry 30 --retry-delay 1 --retry-connrefused"


def _job_that_needs_the_prolog(cluster: Reconciled, prolog: str | None) -> str:
    declare(cluster, "dee", 2004)
    cluster.deploy({"files/prolog.d/10-user.sh": prolog})
    job = ssh(cluster, "dee", "sbatch --parsable --qos=high --wrap 'grep -x dee /tmp/prolog.$SLURM_JOB_ID'")
    assert job.isdigit(), job
    return job


def _must_be_recorded(subject: SlurmCommands, job: str) -> None:
    state = await_record(subject, job)
    assert state == "COMPLETED", f"Job {job} is recorded as {state}."


@check(
    "accounting-job-is-recorded",
    "A declared user's job under a declared QoS MUST have the prolog run, and show in sacct and slurmrestd.",
    on=WHOLE,
)
def job_is_recorded(cluster: Reconciled) -> None:
    job = _job_that_needs_the_prolog(cluster, _PROLOG)

    _must_be_recorded(cluster, job)
    assert ssh(cluster, "dee", f"sacct -nPX -j {job} -o user,account,qos") == "dee|physics|high"
    token = ssh(cluster, "dee", "scontrol token")
    assert token.startswith("SLURM_JWT="), f"The user gets no token: {token}"
    curl = f'export $(scontrol token); {_CURL} -H "X-SLURM-USER-TOKEN: $SLURM_JWT"'
    for api, user in (("slurm", "user_name"), ("slurmdb", "user")):
        answer = ssh(
            cluster, "dee", f"{curl} http://{cluster.operator.rest_host(cluster)}:6820/{api}/{_API}/job/{job}"
        )
        assert [(each[user], each["qos"]) for each in json.loads(answer)["jobs"]] == [("dee", "high")]


@check(
    "accounting-refuses-strangers",
    "A QoS that the account lacks, and a REST call with no token, MUST be refused.",
    on=WHOLE,
)
def refuses_strangers(cluster: Reconciled) -> None:
    assert "Invalid qos" in cluster.sh("sbatch --qos=high --wrap true 2>&1", check=False)
    url = f"http://{cluster.operator.rest_host(cluster)}:6820/slurm/{_API}/jobs"
    assert cluster.sh(f"{_CURL} -o /dev/null -w '%{{http_code}}' {url}", check=False) == "401"


@control(
    "accounting-job-fails-without-the-prolog",
    "On a cluster that lacks the prolog, the same job MUST be recorded as FAILED.",
    on=WHOLE,
)
def job_fails_without_the_prolog(cluster: Reconciled) -> None:
    job = _job_that_needs_the_prolog(cluster, None)

    with must_fail("is recorded as FAILED"):
        _must_be_recorded(cluster, job)


@control(
    "accounting-plain-records-nothing",
    "Plain Slurm, with no slurmdbd, MUST have no record of a job that it has completed.",
)
def plain_records_nothing(plain: Plain) -> None:
    plain.start()
    job = plain.submit(command="true")
    assert plain.await_end(job) == "COMPLETED"

    with must_fail("will never be recorded"):
        _must_be_recorded(plain, job)
