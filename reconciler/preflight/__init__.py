"""Booting a candidate's files on a scratch slurmctld and slurmd before anything is written."""
