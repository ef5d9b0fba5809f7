"""A private /tmp and private process ids for each job."""
