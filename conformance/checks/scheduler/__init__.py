"""Kubernetes Pods that wait in Slurm's queue. The workers spread over the Nodes that there are."""
