"""Slurm's own formats: the conf grammar, key tables, host lists, topology and scontrol output."""
