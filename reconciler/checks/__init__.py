"""Static rules for Slurm's files. They need no Slurm, Docker or cluster."""
