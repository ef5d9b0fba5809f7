"""Slurm's topology, made from Kubernetes labels. Pure: targets/topology.py does the looking."""
