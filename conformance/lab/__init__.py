"""Real kind and real Slurm on one machine."""
