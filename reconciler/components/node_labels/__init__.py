"""`dynamicFeatures`: the labels of a worker's Kubernetes Node, as its features in Slurm."""
