"""What a change does to each cluster, and to the fleet in which order. Nothing here asks Kubernetes."""
