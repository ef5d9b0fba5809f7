"""The order of an upgrade: the operator's chart, and then the cluster's."""

from collections.abc import Iterator

from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Stage, Step


def rule(crossing: Crossing) -> Iterator[Step]:
    new = crossing.after.sunk
    # The migration to 8.0 is a procedure of its own, which upgrades both charts.
    if not crossing.crosses("8.0") or crossing.crosses("8.1"):
        yield Step(Stage.UPGRADE, f"Upgrade the sunk chart to {new} first, and wait for the operator.")
        yield Step(Stage.UPGRADE, f"Then upgrade the slurm chart to {new}.")
    stated = crossing.after.settings.get("sunk")
    if stated.origin and stated.text != new:
        yield Step(Stage.UPGRADE, f'Set sunk: "{new}" in {stated.origin.file} in the same commit.')
