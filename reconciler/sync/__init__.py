"""The pass that takes a commit to a verified live cluster, one step a file."""
