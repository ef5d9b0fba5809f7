"""Fetches the programs that tests in the lab run, since nothing can be fetched from inside it."""

import os

from tests.support import gitea, sops

if __name__ == "__main__":
    gitea.programs()
    sops.programs()
    # rattler's threads can crash a Python that shuts down straight after it.
    os._exit(0)
