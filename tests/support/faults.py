"""Faults in a cluster's daemons, volumes and Secrets. Each is mended as its `with` ends."""

import time
from contextlib import contextmanager

from conformance.driver import run
from conformance.lab.running import CONTROL_PLANE
from reconciler.state.status import State

# By the name of the process: the pod that runs it.
DAEMONS = {
    "slurmctld": "controller-0",
    "slurmdbd": "accounting-0",
    "mariadbd": "database-0",
    "slurmd": "cpu-1",
}


def signal(cluster, daemon, name):
    """From outside the pod, since no signal from inside stops a container's first process."""
    pod = f"{cluster.name}-{DAEMONS[daemon]}"
    uid = cluster.incarnations()[pod][0].replace("-", ".")
    script = f"for pid in $(pidof {daemon}); do ! grep -q pod{uid} /proc/$pid/cgroup || echo $pid; done"
    pids = cluster.eventually(lambda: run("docker", "exec", CONTROL_PLANE, "sh", "-c", script), daemon)
    run("docker", "exec", CONTROL_PLANE, "sh", "-c", f"kill -{name} {' '.join(pids.split())} || :")


@contextmanager
def frozen(cluster, daemon):
    signal(cluster, daemon, "STOP")
    try:
        yield
    finally:
        signal(cluster, daemon, "CONT")


@contextmanager
def killed(cluster, daemon):
    pod = f"{cluster.name}-{DAEMONS[daemon]}"
    before = cluster.incarnations()[pod]
    signal(cluster, daemon, "KILL")
    # kubelet would wait longer each time before it starts the container again.
    if before[1]:
        cluster.kubectl("delete", "pod", pod, "--grace-period=1")
    cluster.eventually(lambda: cluster.incarnations().get(pod, before) != before, f"{pod} to restart")
    yield


@contextmanager
def lost(cluster, part, *objects):
    """It is put back from a backup, as the runbook says."""
    file = cluster.work.parent / f"backup-{time.time_ns()}.tar"
    succeed(cluster.slurmcd("backup", cluster.name, str(file)))
    cluster.kubectl("delete", *objects)
    yield
    wanted = f"{part}-lost"
    cluster.eventually(lambda: wanted in [each.id for each in cluster.status().findings], wanted)
    assert cluster.status().state is State.DEGRADED
    succeed(cluster.slurmcd("restore", cluster.name, str(file), "--only", part))
    file.unlink()


def succeed(done):
    assert done.returncode == 0, done.stdout + done.stderr
