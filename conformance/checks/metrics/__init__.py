"""Slurm's own metrics, for Prometheus."""
