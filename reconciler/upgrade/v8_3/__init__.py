"""From 8.2 to 8.3. Only the opening of its notes could be had."""

from reconciler.upgrade.v8_3 import group_names, restarts, spot_nodes

RULES = (group_names.rule, spot_nodes.rule, restarts.rule)
