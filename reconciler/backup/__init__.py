"""Backing up and restoring what Git lacks: a native cluster's keys, its state and its accounting database."""
