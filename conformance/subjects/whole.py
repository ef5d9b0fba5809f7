"""A cluster with every part: accounting, a login pod and the REST API."""

import re
import shlex

from conformance.subjects.commands import SlurmCommands
from conformance.subjects.hosts import host_for
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario, Unsupported
from conformance.suite.needs import Need
from conformance.suite.settings import Settings
from reconciler.preflight.image import SEARCH_PATH

_PROGRAMS = "sshd ssh sudo zsh curl sackd slurmdbd slurmrestd mariadbd"
SMALL = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "512Mi"}}
S6 = {
    "first": {"type": "oneshot", "script": "echo $$ >>/tmp/first"},
    "then": {
        "type": "longrun",
        "script": "#!/bin/sh\ncat /tmp/first >>/tmp/then; echo $$ >/tmp/pid; exec sleep 1d",
    },
}


def require_every_program(settings: Settings) -> None:
    script = f"{SEARCH_PATH}; for name in {_PROGRAMS}; do command -v $name >/dev/null || echo $name; done"
    with host_for(settings.image, settings.prefix, in_lab=settings.in_lab) as host:
        missing = host.run(script, timeout=120).out.split()
    if missing:
        raise Unsupported(f"The image lacks {', '.join(missing)}.")


def small_accounting(image: str) -> dict[str, object]:
    """Values that turn accounting on, with the database of a Slurm image that has one."""
    database = {"image": {"repository": image}, "persistence": {"size": "1Gi"}, "resources": SMALL}
    return {"accounting": {"enabled": None, "resources": SMALL}, "database": {"mysqlCluster": database}}


def turn_everything_on(cluster: Reconciled) -> None:
    """Only images, sizes and storage are set."""
    cluster.values(
        **small_accounting(cluster.settings.image),
        login={"enabled": None, "common": {"pod": {"resources": SMALL}}},
        rest={"enabled": True, "resources": SMALL},
    )


def _prepare(cluster: Reconciled) -> None:
    require_every_program(cluster.settings)
    turn_everything_on(cluster)
    cluster.values(
        compute={"s6": S6},
        login={"common": {"service": {"type": "ClusterIP"}}},
        # A QoS that a partition names must be there before the controller first starts.
        partitions={"all": {"config": {"QOS": "floor"}}},
    )
    cluster.edit(
        "cluster.yaml",
        {
            "qos": {"floor": {"MaxTRESPerUser": "gres/gpu=8"}, "high": {"Priority": 100}},
            "accounts": {"science": {}, "physics": {"parent": "science", "config": {"QOS": "normal,high"}}},
            "groups": {"staff-a": {"gid": 3000}, "admins": {"gid": 3001, "sudo": True}},
        },
    )


WHOLE = Scenario("whole", _prepare, workers=1, needs=(Need.VALUES,))


def worker(cluster: Reconciled) -> str:
    return f"{cluster.name}-cpu-0"


def login(cluster: Reconciled) -> str:
    return cluster.pod("login")


def new_key(cluster: Reconciled, name: str) -> str:
    """The public half. The worker stands in for a laptop, and keeps the private one."""
    script = (
        f"rm -f /tmp/{name}.key; ssh-keygen -q -t ed25519 -N '' -f /tmp/{name}.key && cat /tmp/{name}.key.pub"
    )
    return cluster.sh(script, worker(cluster))


def declare(cluster: Reconciled, name: str, uid: int, **more: object) -> None:
    """For the next commit."""
    user = {"uid": uid, "sshKeys": [new_key(cluster, name)], "accounts": ["physics"], **more}
    cluster.edit("cluster.yaml", {"users": {name: user}})


def ssh(cluster: Reconciled, user: str, script: str, key: str = "") -> str:
    """What the script or ssh prints. The host key is trusted once, and must then stay the same."""
    options = "-o BatchMode=yes -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile=/tmp/known_hosts"
    # A Service leads to a pod only some time after the pod is ready.
    options += " -o ConnectionAttempts=15 -o ConnectTimeout=15"
    command = f"ssh {options} -o LogLevel=error -i /tmp/{key or user}.key {user}@{cluster.name}-login"
    return cluster.sh(f"{command} {shlex.quote(script)} 2>&1", worker(cluster), check=False)


def recorded(cluster: Reconciled, job: str, fields: str) -> str:
    return cluster.sh(f"sacct -nPX -j {job} -o {fields}", check=False)


def await_record(subject: SlurmCommands, job: str) -> str:
    """The state in which sacct says that the job ended. slurmdbd hears of that later than squeue does."""

    def ended() -> str | None:
        said = subject.sh(f"sacct -nPX -j {job} -o state,end 2>&1", check=False)
        assert "storage is disabled" not in said, f"Job {job} will never be recorded: {said}"
        found = re.fullmatch(r"([A-Z_]+)[^|]*\|\d\S+", said)
        return found[1] if found else None

    return subject.eventually(ended, f"the end of job {job} to be recorded")


def shown(cluster: Reconciled, words: str) -> list[str]:
    return cluster.sh(f"sacctmgr -nP show {words}").splitlines()
