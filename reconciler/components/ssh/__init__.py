"""ssh to a worker, for the owner of a job on it."""
