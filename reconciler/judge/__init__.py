"""Asking a scratch Slurm what a commit would do: to the live queue (replay), and to a new job (trial)."""
