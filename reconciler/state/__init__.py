"""What slurmcd stores in Kubernetes, as typed models, and reading it back."""
