"""GitOps for Slurm on Kubernetes."""
