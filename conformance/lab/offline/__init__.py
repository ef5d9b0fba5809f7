"""The lab on a Debian root shell with no Docker engine and no registry.

docs/reference/lab.md gives the reasons.
"""
