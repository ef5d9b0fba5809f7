"""The values of Slinky's `slurm` chart."""
