"""The scripts that run around a job, beside a daemon, and against stuck jobs."""
