"""From 8.0 to 8.1. Only the opening of its notes could be had. sunk/job_isolation.py has the rest."""

from reconciler.upgrade.v8_1 import controller_user, validation

RULES = (controller_user.rule, validation.rule)
