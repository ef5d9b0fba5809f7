"""Labels of Kubernetes Nodes as features of Slurm's nodes."""
