"""What the checks examine: a cluster that slurmcd runs, and plain Slurm to compare it with."""
