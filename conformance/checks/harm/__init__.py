"""Valid commits that would cost a job, or let no new one work."""
