"""Values to Slurm's files: the part of rendering that targets share."""
