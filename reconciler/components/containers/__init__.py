"""Containers in jobs: Pyxis with enroot, and Slurm's own --container with crun."""
