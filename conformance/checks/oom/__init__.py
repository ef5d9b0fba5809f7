"""A worker that runs out of memory loses one process, and nothing else."""
