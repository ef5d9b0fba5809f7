"""A valid commit becomes the running config, and costs no job."""
