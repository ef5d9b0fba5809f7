"""Plain Slurm with slurmdbd and MariaDB, all in its one container."""

from conformance.subjects.plain import Plain
from conformance.suite.check import Unsupported

CONF = "AccountingStorageType=accounting_storage/slurmdbd\nAccountingStorageEnforce=qos,limits"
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


def start_with_slurmdbd(plain: Plain) -> None:
    if plain.sh("command -v mariadbd && command -v slurmdbd || true").count("\n") != 1:
        raise Unsupported("The image lacks slurmdbd or MariaDB.")
    # Its keys come first, and the controller must have no id of its own yet.
    plain.start()
    plain.stop("slurmctld")
    plain.sh(f"{_DATABASE}\nrm /var/spool/plain/state/clustername")
    plain.mount(CONF)
    _spawn_both(plain)


def restart_with_empty_disks(plain: Plain) -> None:
    """What replacing their pods does to a controller and a database that have no volume."""
    plain.stop("slurmctld")
    plain.stop("slurmdbd")
    plain.sh("mariadb --socket=/tmp/mysql/socket -e 'DROP DATABASE slurm_acct_db'")
    plain.sh("rm -r /var/spool/plain/state/*")
    _spawn_both(plain)


def _spawn_both(plain: Plain) -> None:
    plain.spawn("slurmdbd")
    plain.eventually(lambda: plain.sh("sacctmgr -n show qos", check=False), "slurmdbd to answer")
    plain.spawn("slurmctld")
    plain.eventually(lambda: plain.sh("sacctmgr -n show associations"), "the cluster to register")
    plain.eventually(plain.answers, "slurmctld to answer")
