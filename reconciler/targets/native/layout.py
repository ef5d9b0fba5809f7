"""Names and paths that the objects, the scripts in the pods and the pass agree on."""

CONTROLLER = "slurmctld"
WORKER = "slurmd"
CONTROLLER_PORT = 6817
WORKER_PORT = 6818

RUN = "/run/slurmcd"
STATE_VOLUME = "/var/spool/slurmctld"
WORKER_SPOOL = "/var/spool/slurmd"
LOGS = "/var/log/slurm"
JWT_KEY = "/etc/jwt/jwt.key"

NODE_SET = "slurmcd.io/node-set"
# On a pod template: a digest of the rest of it, and one of the Slurm keys that only a restart takes up.
TEMPLATE = "slurmcd.io/template"
RESTART_KEYS = "slurmcd.io/restart-keys"
# On a drained, empty worker: lifts the disruption budget from it.
EVICTABLE = "slurmcd.io/evictable"


def controller_name(cluster: str) -> str:
    return f"{cluster}-controller"


def workers_name(cluster: str, node_set: str) -> str:
    return f"{cluster}-{node_set}"


def keys_name(cluster: str) -> str:
    return f"{cluster}-keys"
