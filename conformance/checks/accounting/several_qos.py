"""SUNK 8.2 has the fix in its own Slurm. Stock 24.11 lacks it, and is expected to fail here."""

from conformance.checks.accounting.plain_slurmdbd import CONF, start_with_slurmdbd
from conformance.subjects.plain import Plain
from conformance.suite.check import check, control

_QOS = """sacctmgr -i add qos hi Priority=100 MaxJobsPerUser=1 && sacctmgr -i add qos lo &&
    sacctmgr -i modify user root set QOS=hi,lo DefaultQOS=lo"""


def _start(plain: Plain) -> None:
    start_with_slurmdbd(plain)
    plain.sh(_QOS)
    plain.eventually(
        lambda: plain.sh("sbatch --test-only --qos=hi --wrap true 2>/dev/null && echo ok", check=False),
        "the QoS",
    )


def _qos_of(plain: Plain, job: str) -> str:
    return plain.sh(f"squeue -h -j {job} -o %q")


@check(
    "accounting-running-job-keeps-its-qos",
    "A running job submitted with several QoS MUST keep the one it started with across a reconfigure.",
)
def running_job_keeps_its_qos(plain: Plain) -> None:
    _start(plain)
    plain.start_job("--qos=hi --mem=10")
    job = plain.start_job("--qos=hi,lo --mem=10")
    assert _qos_of(plain, job) == "lo"

    plain.reconfigure(CONF)

    after = _qos_of(plain, job)
    assert after == "lo", f"The job started under lo, and is under {after} after the reconfigure."


@control(
    "accounting-job-takes-the-higher-qos",
    "With both of its QoS free, a job MUST start under the one of higher priority.",
)
def job_takes_the_higher_qos(plain: Plain) -> None:
    _start(plain)

    assert _qos_of(plain, plain.start_job("--qos=lo,hi --mem=10")) == "hi"
