"""Worker pods beside their Slurm nodes: draining, rolling and registering them."""
