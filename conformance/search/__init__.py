"""Proof by search: generated commits, slurmcd's verdict on each, and what real Slurm then does with it."""
