"""What a SUNK upgrade does to a cluster, by release."""
