from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import Scenario


def _remember_jobs(cluster: Reconciled) -> None:
    # Slurm must still know how a job ended after the slowest of restarts.
    cluster.values(slurmConfig={"MinJobAge": 3600})


TWO_WORKERS = Scenario("reconfigure")
# Restarts are slow, so the checks that cause them have a cluster of their own.
RESTARTING = Scenario("restart", _remember_jobs, workers=1)
