"""A roll requeues the jobs that the values name, and only those."""
