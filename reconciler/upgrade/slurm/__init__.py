"""Slurm's upgrades: what the static checks know, and a module for the rest of each release's changes."""

from reconciler.upgrade.slurm import checks, order, rest, v25_05, v25_11, v26_05

RULES = (order.rule, checks.rule, rest.rule, v25_05.rule, v25_11.rule, v26_05.rule)
