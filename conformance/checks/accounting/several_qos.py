"""SUNK 8.2 has the fix in its own Slurm. Stock 24.11 lacks it, and is expected to fail here."""

from conformance.subjects.plain import Plain
from conformance.suite.check import Unsupported, check, control

_CONF = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=qos,limits"
_DATABASE = """set -e
options='--no-defaults --user=mysql --datadir=/tmp/mysql --skip-name-resolve'
mariadb-install-db $options --skip-test-db >/dev/null
mariadbd $options --socket=/tmp/mysql/socket --bind-address=127.0.0.1 --skip-grant-tables \\
    --loose-innodb-snapshot-isolation=OFF >/dev/null 2>&1 &
timeout 240 sh -c 'until mariadb --socket=/tmp/mysql/socket -e "" 2>/dev/null; do sleep 0.2; done'
(umask 077; printf '%s\\n' DbdHost=localhost SlurmUser=slurm PidFile=/run/slurmdbd/pid \\
    StorageHost=127.0.0.1 StorageType=accounting_storage/mysql \\
    "$(grep ^AuthType /etc/slurm/client)" >/etc/slurm/slurmdbd.conf)
mkdir -p /run/slurmdbd && chown slurm /run/slurmdbd /etc/slurm/slurmdbd.conf
"""
_QOS = """sacctmgr -i add qos hi Priority=100 MaxJobsPerUser=1 && sacctmgr -i add qos lo &&
    sacctmgr -i modify user root set QOS=hi,lo DefaultQOS=lo"""


def _start(plain: Plain) -> None:
    if plain.sh("command -v mariadbd && command -v slurmdbd", check=False).count("\n") != 1:
        raise Unsupported("The image lacks slurmdbd or MariaDB.")
    # Its keys come first, and the controller must have no id of its own yet.
    plain.start()
    plain.stop("slurmctld")
    plain.sh(f"{_DATABASE}\nrm /var/spool/plain/state/clustername")
    plain.mount(_CONF)
    plain.spawn("slurmdbd")
    plain.eventually(lambda: plain.sh("sacctmgr -n show qos", check=False), "slurmdbd to answer")
    plain.spawn("slurmctld")
    plain.eventually(lambda: plain.sh("sacctmgr -n show associations"), "the cluster to register")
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

    plain.reconfigure(_CONF)

    after = _qos_of(plain, job)
    assert after == "lo", f"The job started under lo, and is under {after} after the reconfigure."


@control(
    "accounting-job-takes-the-higher-qos",
    "With both of its QoS free, a job MUST start under the one of higher priority.",
)
def job_takes_the_higher_qos(plain: Plain) -> None:
    _start(plain)

    assert _qos_of(plain, plain.start_job("--qos=lo,hi --mem=10")) == "hi"
