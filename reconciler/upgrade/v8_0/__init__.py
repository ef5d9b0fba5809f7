"""From 7.x to 8.0, where the chart stops making Slurm's objects and hands a SlurmCluster to the operator.

Only the opening of its notes could be had. The rest comes from comparing the parameter references.
"""

from reconciler.upgrade.v8_0 import (
    changed_defaults,
    directory,
    new_architecture,
    newer_slurm,
    null_values,
    removed_features,
    scheduler,
)

RULES = (
    new_architecture.rule,
    removed_features.rule,
    scheduler.rule,
    directory.rule,
    newer_slurm.rule,
    changed_defaults.rule,
    null_values.rule,
)
