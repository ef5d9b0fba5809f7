"""Upgrading the sunk chart restarts the control plane."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Difference, Result, Stage, Step


def rule(crossing: Crossing) -> Iterator[Result]:
    message = (
        "Upgrading the sunk chart to 8.3 restarts slurmctld and the other control-plane pods. Running jobs "
        "go on, but none is submitted or started until slurmctld is back."
    )
    yield info("pods-roll", crossing.near("controller"), message)
    yield Difference("Pods", "slurmctld", "running", "restarts once")
    yield Step(Stage.WATCH, "slurmctld restarts once. Wait until `scontrol ping` says UP.")
