"""The 8.2 scheduler drops the --slurm-kill-wait flag that the 8.1 operator passes to it."""

from collections.abc import Iterator

from reconciler.findings import info
from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Result, Stage, Step


def rule(crossing: Crossing) -> Iterator[Result]:
    if (enabled := crossing.given("scheduler.enabled")).data is True:
        message = (
            "If the slurm chart is upgraded before the sunk chart, the new scheduler pod restarts again and "
            "again until the operator follows, while the old one keeps running."
        )
        yield info("chart-order", crossing.at(enabled), message, "Upgrade the sunk chart first.")
    yield Step(Stage.UPGRADE, "Upgrade the sunk chart to 8.2 first, and wait for the operator.")
    yield Step(Stage.UPGRADE, "Then upgrade the slurm chart to 8.2.")
    stated = crossing.after.settings.get("sunk")
    if stated.origin and stated.text != crossing.after.sunk:
        yield Step(Stage.UPGRADE, f'Set sunk: "8.2" in {stated.origin.file} in the same commit.')
