"""SUNK's rules that compare the release of today with the last one, whichever lie between."""

from reconciler.upgrade.sunk import default_memory, gangs, job_isolation, notes, old_keys, order

RULES = (default_memory.rule, job_isolation.rule, gangs.rule, old_keys.rule, order.rule, notes.rule)
