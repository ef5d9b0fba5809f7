"""What each kind of cluster is made of, and how a change becomes active on it."""
