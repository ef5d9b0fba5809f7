"""From 7.2 to 7.3. Only the opening of its notes could be had."""

from reconciler.upgrade.v7_3 import select_type

RULES = (select_type.rule,)
