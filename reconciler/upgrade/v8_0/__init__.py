"""From 7.x to 8.0, where the chart stops making Slurm's objects and hands a SlurmCluster to the operator."""

from reconciler.upgrade.v8_0 import new_architecture, removed_features

RULES = (new_architecture.rule, removed_features.rule)
