"""Health checks drain a sick worker with the cause, resume it, and can't take the cluster down."""
