"""A file for each subject, and a function for each rule, which `decide.py` lists.

A rule first works out whether it cares about the change, from the live cluster or else from the files that
ran before. If it does, and what it then needs is `Unknown`, it holds.
"""
