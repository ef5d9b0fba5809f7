from conformance.checks.autoscale.sleepy import POLICY, SLEEPY, await_sleep, awake
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


def _autoscale(cluster: Reconciled, policy: object) -> None:
    cluster.edit("cluster.yaml", {"autoscale": policy})
    cluster.deploy()


def _resize(cluster: Reconciled, replicas: int) -> None:
    cluster.deploy(values={"compute": {"nodes": {"cpu": {"replicas": replicas}}}})


def _is_up_with_its_reason(cluster: Reconciled, name: str) -> bool:
    node = cluster.nodes()[name]
    return "POWER" not in node["State"] and node.get("Reason", "").startswith("mine")


@check(
    "autoscale-changes-cost-no-job",
    "Changing replicas, restarting the controller, and turning autoscaling off and on MUST keep a running "
    "job, its pod, and an admin's drain of a sleeping worker.",
    on=SLEEPY,
)
def changes_cost_no_job(cluster: Reconciled) -> None:
    busy, drained = f"{cluster.name}-cpu-0", f"{cluster.name}-cpu-1"
    await_sleep(cluster)
    cluster.sh(f"scontrol update NodeName={drained} State=DRAIN Reason=mine")
    job = cluster.start_job()
    before = cluster.incarnations()[busy]

    _resize(cluster, 3)
    cluster.restart_container(cluster.controller_pod)
    assert (len(cluster.nodes()), awake(cluster)) == (3, {busy})
    _resize(cluster, 2)
    _autoscale(cluster, None)
    cluster.eventually(lambda: _is_up_with_its_reason(cluster, drained), "the drained sleeper to be up")
    _autoscale(cluster, POLICY)

    assert (cluster.jobs()[job], cluster.incarnations()[busy]) == ("RUNNING", before)
    assert cluster.nodes().keys() == cluster.workers().keys() == {busy, drained}
    assert _is_up_with_its_reason(cluster, drained)


@control(
    "autoscale-forced-power-down-costs-the-job",
    "A worker that an admin powers down by force MUST lose its job and its pod.",
    on=SLEEPY,
)
def forced_power_down_costs_the_job(cluster: Reconciled) -> None:
    busy = f"{cluster.name}-cpu-0"
    job = cluster.start_job(f"--no-requeue --nodelist={busy}")

    cluster.sh(f"scontrol update NodeName={busy} State=POWER_DOWN_FORCE")

    assert cluster.await_end(job) == "NODE_FAIL"
    cluster.eventually(lambda: busy not in awake(cluster), "its pod to go")
