"""A SlurmCluster is checked more strictly, by rules that are not public."""

from collections.abc import Iterator

from reconciler.upgrade.crossing import Crossing
from reconciler.upgrade.results import Stage, Step


def rule(crossing: Crossing) -> Iterator[Step]:
    if crossing.runs_sunk:
        yield Step(
            Stage.PREPARE,
            "8.1 checks the SlurmCluster more strictly. Once the sunk chart is upgraded, try the slurm chart "
            "with `helm template` and `kubectl apply --dry-run=server`. For 8.1 itself, take 8.1.1.",
        )
