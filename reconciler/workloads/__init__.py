"""Slurm's daemons in pods that slurmcd runs itself: their objects, scripts, keys and files."""
