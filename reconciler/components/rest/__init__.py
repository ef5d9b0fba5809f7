"""slurmrestd."""
