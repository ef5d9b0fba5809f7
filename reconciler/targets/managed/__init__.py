"""The user section of a Controller that someone else runs, as on Crusoe Managed Slurm."""
