"""What an upgrade of SUNK, Slinky or Slurm does to a cluster.

A rule is one generator that takes a `Crossing` and yields advice, differences and steps (results.py). The
rules are in folders, listed in releases.py: one for each release of SUNK, one for Slinky and one for Slurm.
"""
