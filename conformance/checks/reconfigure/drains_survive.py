from conformance.checks.reconfigure.scenarios import TWO_WORKERS
from conformance.subjects.plain import Plain
from conformance.subjects.reconciled import Reconciled
from conformance.suite.check import check, control


@check(
    "reconfigure-drains-survive",
    "A node that an admin has drained MUST stay drained, with its reason, through a commit.",
    on=TWO_WORKERS,
)
def drains_survive(cluster: Reconciled) -> None:
    name = min(cluster.nodes())
    cluster.sh(f"scontrol update NodeName={name} State=DRAIN Reason=bad-cable")

    cluster.deploy({"extra.conf": "MaxStepCount=30003\n"})

    node = cluster.nodes()[name]
    assert cluster.config()["MaxStepCount"] == "30003"
    assert "DRAIN" in node["State"]
    assert node["Reason"].startswith("bad-cable")


@control(
    "reconfigure-clean-restart-loses-drains",
    "Plain Slurm MUST lose a drain when a change is applied by restarting it without its state.",
)
def clean_restart_loses_drains(plain: Plain) -> None:
    plain.start()
    plain.sh("scontrol update NodeName=n1 State=DRAIN Reason=bad-cable")
    assert "DRAIN" in plain.nodes()["n1"]["State"]

    plain.restart_controller("-c")

    assert "DRAIN" not in plain.nodes()["n1"]["State"]
