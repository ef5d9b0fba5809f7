"""Labels on Kubernetes Nodes decide where jobs land, and can change under running jobs."""
