"""Workers that Slurm wakes for a job, and that go when they are idle."""
