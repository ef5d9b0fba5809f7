"""`python -m reconciler` is `slurmcd`."""

from reconciler.cli.main import main

main()
