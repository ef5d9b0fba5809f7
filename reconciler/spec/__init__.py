"""cluster.yaml and SUNK values, with the file and line of every value."""
