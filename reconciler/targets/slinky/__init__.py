"""Custom resources for Slinky, the open-source Slurm operator."""
