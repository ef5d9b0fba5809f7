"""The owner of a job reaches its worker by ssh, and nobody else does."""
