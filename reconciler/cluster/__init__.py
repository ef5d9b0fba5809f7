"""A live cluster as every target reaches it: its place in Kubernetes, and its slurmctld."""
