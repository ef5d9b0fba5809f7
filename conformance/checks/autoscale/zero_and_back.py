from conformance.checks.autoscale.sleepy import SLEEPY, await_sleep, awake
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control
from reconciler.state.status import State


def _is_live_with_sleepers(cluster: Reconciled) -> bool:
    status = cluster.status()
    if not (status and status.health):
        return False
    return (status.state, status.health.nodes.get("asleep")) == (State.LIVE, 2)


@check(
    "autoscale-zero-to-two-and-back",
    "Jobs alone MUST take a cluster from no worker to two and back, with commits made while they sleep "
    "being live on them when they wake.",
    on=SLEEPY,
)
def zero_to_two_and_back(cluster: Reconciled) -> None:
    await_sleep(cluster)
    files = {"extra.conf": "KillWait=45\n", "files/prolog.d/mark.sh": "#!/bin/sh\ntouch /tmp/marked\n"}
    node_set = {"env": [{"name": "EDITION", "value": "second"}], "staticFeatures": ["new"]}
    cluster.deploy(values={"compute": {"nodes": {"cpu": node_set}}})
    assert cluster.nodes()[f"{cluster.name}-cpu-1"]["SlurmdStartTime"] == "None"
    await_sleep(cluster)
    cluster.deploy(files)
    assert not awake(cluster)

    job = cluster.start_job("--nodes=2 --constraint=new", "srun sleep 3600", setup="srun true || exit")

    assert awake(cluster) == cluster.nodes().keys()
    look = "echo $EDITION; ls /tmp/marked; grep KillWait=45 /var/spool/slurmd/conf-cache/slurm.conf"
    for name in awake(cluster):
        assert cluster.sh(look, name).split() == ["second", "/tmp/marked", "KillWait=45"]
    cluster.sh(f"scancel {job}")
    await_sleep(cluster)
    cluster.eventually(lambda: _is_live_with_sleepers(cluster), "the status to count the sleepers")


@control(
    "autoscale-suspended-cluster-wakes-nobody",
    "While the cluster is suspended, a job MUST wait with no pod, and run once it is resumed.",
    on=SLEEPY,
)
def suspended_cluster_wakes_nobody(cluster: Reconciled) -> None:
    await_sleep(cluster)
    cluster.slurmcd("suspend", cluster.name).check_returncode()
    try:
        cluster.reaches(State.SUSPENDED, cluster.git("rev-parse", "HEAD"))
        job = cluster.submit(command="true")
        cluster.eventually(lambda: "POWERING_UP" in str(cluster.nodes()), "Slurm to ask for a worker")
        # The daemon looks every 3 s, and would have started the pod by then.
        cluster.sh("sleep 5")
        assert (cluster.jobs()[job], awake(cluster)) == ("CONFIGURING", set())
    finally:
        cluster.slurmcd("resume", cluster.name).check_returncode()
    assert cluster.await_end(job) == "COMPLETED"
