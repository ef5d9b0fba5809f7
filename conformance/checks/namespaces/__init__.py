"""Each job has a /tmp and process ids of its own."""
