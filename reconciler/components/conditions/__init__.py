"""Slurm's state of each worker, as conditions of its pod."""
