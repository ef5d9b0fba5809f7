from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario, check, control
from conformance.suite.needs import Need

ONE_WORKER = Scenario("one-worker", workers=1, needs=(Need.VALUES,))


def _scrape(cluster: Reconciled, path: str) -> list[str]:
    """From another pod, by the Service."""
    url = f"http://{cluster.name}-controller:6817/metrics/{path}"
    return cluster.sh(f"curl -s -m 20 {url}", f"{cluster.name}-cpu-0", check=False).splitlines()


def _turn(cluster: Reconciled, *, on: bool) -> None:
    cluster.edit("cluster.yaml", {"metrics": on})
    cluster.deploy()


@check(
    "metrics-count-jobs-and-nodes",
    "With metrics on, slurmctld MUST serve true counts of jobs and nodes, with no pod restarted.",
    on=ONE_WORKER,
    since="25.11",
)
def count_jobs_and_nodes(cluster: Reconciled) -> None:
    pods = cluster.incarnations()
    _turn(cluster, on=True)
    assert "slurm_jobs_running 0" in _scrape(cluster, "jobs")

    cluster.start_job()

    assert "slurm_jobs_running 1" in _scrape(cluster, "jobs")
    assert "slurm_nodes 1" in _scrape(cluster, "nodes")
    assert cluster.incarnations() == pods


@control("metrics-off", "With metrics off, slurmctld MUST serve none.", on=ONE_WORKER, since="25.11")
def off(cluster: Reconciled) -> None:
    _turn(cluster, on=False)

    assert not any(line.startswith("slurm_") for line in _scrape(cluster, "jobs"))
