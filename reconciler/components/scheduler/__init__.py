"""The Pod scheduler: Kubernetes Pods that wait in Slurm's queue."""
