"""The 8.2 scheduler drops the --slurm-kill-wait flag that the 8.1 operator passes to it."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result


def rule(crossing: Crossing) -> Iterator[Result]:
    if (enabled := crossing.given("scheduler.enabled")).data is True:
        message = (
            "If the slurm chart is upgraded before the sunk chart, the new Pod scheduler crashes until "
            "the operator follows. The old one keeps running, so Pods are still placed."
        )
        yield info("chart-order", crossing.at(enabled), message, "Upgrade the sunk chart first.")
