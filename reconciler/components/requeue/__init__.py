"""Requeueing the jobs that hold up a roll."""
