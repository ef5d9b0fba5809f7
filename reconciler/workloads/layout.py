"""Names and paths that the objects, the scripts in the pods and the pass agree on."""

CONTROLLER = "slurmctld"
WORKER = "slurmd"
ACCOUNTING = "slurmdbd"
# Beside slurmdbd, if that has an image of its own.
SACCTMGR = "sacctmgr"
DATABASE = "mariadb"
LOGIN = "login"
REST = "slurmrestd"
CONTROLLER_PORT = 6817
WORKER_PORT = 6818
ACCOUNTING_PORT = 6819
REST_PORT = 6820

RUN = "/run/slurmcd"
STATE_VOLUME = "/var/spool/slurmctld"
DATABASE_VOLUME = "/var/lib/mysql"
WORKER_SPOOL = "/var/spool/slurmd"
# Where a worker has worked its definition out from its machine.
DEFINITION = f"{WORKER_SPOOL}/slurmcd-definition"
LOGS = "/var/log/slurm"
JWT_KEY = "/etc/jwt/jwt.key"
# Below /etc/slurm.
CLEANUP = "slurmcd/cleanup"
# In the database's Secret, as SUNK has it.
PASSWORD_KEY = "db-password"

NODE_SET = "slurmcd.io/node-set"
# On a login pod: the name of its StatefulSet and its Service.
LOGIN_SET = "slurmcd.io/login"
# On a pod template: a digest of the rest of it, and one of the Slurm keys that only a restart takes up.
TEMPLATE = "slurmcd.io/template"
RESTART_KEYS = "slurmcd.io/restart-keys"
# On a drained, empty worker: lifts the disruption budget from it.
EVICTABLE = "slurmcd.io/evictable"


def controller_name(cluster: str) -> str:
    return f"{cluster}-controller"


def workers_name(cluster: str, node_set: str) -> str:
    return f"{cluster}-{node_set}"


def nodes_name(cluster: str) -> str:
    return f"{cluster}-nodes"


def keys_name(cluster: str) -> str:
    return f"{cluster}-keys"


def accounting_name(cluster: str) -> str:
    return f"{cluster}-accounting"


def database_name(cluster: str) -> str:
    """Also that of the Secret with its password."""
    return f"{cluster}-database"


def host_key_name(cluster: str) -> str:
    return f"{cluster}-ssh-host-key"
