"""All the clusters of one branch: what each should be, who owns it, and when it needs a pass."""
