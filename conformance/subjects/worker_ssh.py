"""People who ssh to workers through the login pod. The first worker stands in for their laptop."""

import shlex

from conformance.subjects.reconciled import Reconciled
from conformance.subjects.whole import login, ssh, worker

# What ssh prints when the key is good and PAM says no.
NO_JOB = "you have no active jobs on this node"
_QUIET = "-o BatchMode=yes -o LogLevel=info -o ConnectTimeout=120"


def ssh_to_worker(cluster: Reconciled, user: str, node: str, script: str, key: str = "") -> str:
    """What the script or ssh prints. The user logs in with a key from `new_key`, and types `ssh NODE`."""
    return ssh(cluster, user, f"ssh {_QUIET} {node} {shlex.quote(script)}", key)


def ssh_with_key(cluster: Reconciled, user: str, node: str, script: str, key: str = "") -> str:
    """The same with no login pod on the way, and with the key as the only proof, as under ProxyJump."""
    options = f"{_QUIET} -o HostbasedAuthentication=no -i /tmp/{key or user}.key"
    return cluster.sh(f"ssh {options} {user}@{node} {shlex.quote(script)} 2>&1", worker(cluster), check=False)


def start_job_of(cluster: Reconciled, user: str, node: str, script: str = "sleep 3600") -> str:
    """Returns once the job's script has started."""
    wrapped = shlex.quote(
        f"until scontrol update JobId=$SLURM_JOB_ID Comment=started; do sleep 1; done; {script}"
    )
    sbatch = f"sbatch --parsable --chdir=/tmp --output=/dev/null --nodelist={node} --wrap {wrapped}"
    job = cluster.sh(f"sudo -u {user} {sbatch}", login(cluster))
    cluster.eventually(
        lambda: cluster.sh(f"squeue -h -t all -j {job} -o %k") == "started", f"job {job} to start", 300
    )
    return job
