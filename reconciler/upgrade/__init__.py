"""What a SUNK upgrade does to a cluster.

A rule is one generator that takes a `Crossing` and yields advice, differences and steps (results.py). Each
release has a folder of them, listed in releases.py.
"""
