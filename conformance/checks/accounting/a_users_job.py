import json

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import WHOLE, declare, recorded, ssh
from conformance.suite.check import check, control

_PROLOG = '#!/bin/sh\necho "$SLURM_JOB_USER" >/tmp/prolog.$SLURM_JOB_ID\n'
# The oldest version that 26.05 has, and the newest of 24.11.
_API = "v0.0.42"


@check(
    "accounting-job-is-recorded",
    "A declared user's job under a declared QoS MUST have the prolog run, and show in sacct and slurmrestd.",
    on=WHOLE,
)
def job_is_recorded(cluster: Reconciled) -> None:
    declare(cluster, "dee", 2004)
    cluster.deploy({"files/prolog.d/10-user.sh": _PROLOG})

    job = ssh(cluster, "dee", "sbatch --parsable --qos=high --wrap 'grep -x dee /tmp/prolog.$SLURM_JOB_ID'")

    assert job.isdigit(), job
    cluster.eventually(lambda: recorded(cluster, job, "state") == "COMPLETED", f"job {job} to be recorded")
    assert ssh(cluster, "dee", f"sacct -nPX -j {job} -o user,account,qos") == "dee|physics|high"
    curl = 'export $(scontrol token); curl -sS -H "X-SLURM-USER-TOKEN: $SLURM_JWT"'
    for api, user in (("slurm", "user_name"), ("slurmdb", "user")):
        answer = ssh(cluster, "dee", f"{curl} http://{cluster.name}-rest:6820/{api}/{_API}/job/{job}")
        assert [(each[user], each["qos"]) for each in json.loads(answer)["jobs"]] == [("dee", "high")]


@control(
    "accounting-refuses-strangers",
    "A QoS that the account lacks, and a REST call with no token, MUST be refused.",
    on=WHOLE,
)
def refuses_strangers(cluster: Reconciled) -> None:
    assert "Invalid qos" in cluster.sh("sbatch --qos=high --wrap true 2>&1", check=False)
    url = f"http://{cluster.name}-rest:6820/slurm/{_API}/jobs"
    assert cluster.sh(f"curl -s -o /dev/null -w '%{{http_code}}' {url}", check=False) == "401"
