"""Shell that writes a part to its output, or puts back the one on its input."""

import shlex

from reconciler.slurm.queue import PROBE

_CLIENT = "--no-defaults --socket=/run/mysqld/socket"

# One transaction sees the tables as they were when it began, and locks nothing.
DUMP_DATABASE = f"""exec 3>&1
failed=$({{ {{ mariadb-dump {_CLIENT} --single-transaction --routines --hex-blob "$SLURMCD_DATABASE" ||
    echo yes >&4; }} | gzip -1 >&3; }} 4>&1) && [ -z "$failed" ]"""

# Prints something if any user's job is on record. An emptied database has no such table.
ANY_JOB_RECORD = f"""ask() {{ mariadb {_CLIENT} -Nse "$1" || exit; }}
tables=$(ask "SELECT table_name FROM information_schema.tables
    WHERE table_schema = '$SLURMCD_DATABASE' AND table_name RLIKE '_job_table$'") || exit
for table in $tables; do
    ask "SELECT 1 FROM \\`$SLURMCD_DATABASE\\`.\\`$table\\` WHERE job_name != '{PROBE}' LIMIT 1"
done"""


def load_database(size: int) -> str:
    """A dump that arrives cut short ends in words that are not SQL, and so fails."""
    anew = "DROP DATABASE IF EXISTS \\`$SLURMCD_DATABASE\\`; CREATE DATABASE \\`$SLURMCD_DATABASE\\`"
    return f"""mariadb {_CLIENT} -e "{anew}" &&
head -c {size} | {{ gzip -d || printf '\\nthe dump is cut short;'; }} |
    mariadb {_CLIENT} --binary-mode --skip-print-query-on-error "$SLURMCD_DATABASE" """


def pack_state(folder: str) -> str:
    """The queue goes before the jobs' folders, which slurmctld makes before it saves a job.

    It replaces a file and never changes one, so tar's 1, for a file that has changed or gone, is no fault.
    """
    return f"""cd {shlex.quote(folder)} || exit
for type in f d; do find * -maxdepth 0 -type $type ! -name '*.new' ! -name lost+found; done |
    tar --create --gzip --hard-dereference --warning=none --files-from=-
[ $? -le 1 ]"""


def await_save(folder: str, seconds: int) -> str:
    """Until slurmctld has saved all that it knows now, which it does within those seconds or has done."""
    return f"""cd {shlex.quote(folder)} && start=$(date +%s) || exit
until [ "$(stat -c %Y job_state)" -gt $((start + 1)) ] || [ $(date +%s) -gt $((start + {seconds})) ]; do
    sleep 0.2
done 2>/dev/null"""


def unpack_state(folder: str, size: int) -> str:
    """Nothing old is deleted until all of the new is there."""
    return f"""set -e
mkdir -p {shlex.quote(folder)} && cd {shlex.quote(folder)}
rm -rf .restoring && mkdir .restoring
head -c {size} | tar --extract --gzip --directory=.restoring
for old in *; do [ "$old" = lost+found ] || rm -rf "./$old"; done
mv .restoring/* . && rmdir .restoring && sync -f ."""
