"""Slinky's upgrades. Most rules compare the renderings under the two releases."""

from reconciler.upgrade.slinky import (
    checks,
    gpu_detection,
    ignored_values,
    images,
    keys,
    manifests,
    operator_lines,
    order,
    partitions,
    reloading,
    sets,
    woken_values,
    workers,
)

RULES = (
    order.rule,
    sets.rule,
    partitions.rule,
    keys.rule,
    images.rule,
    operator_lines.rule,
    gpu_detection.rule,
    reloading.rule,
    ignored_values.rule,
    woken_values.rule,
    workers.rule,
    manifests.rule,
    checks.rule,
)
