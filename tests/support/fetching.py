"""Fetches the programs that tests in the lab run, since nothing can be fetched from inside it."""

from tests.support import gitea, sops

if __name__ == "__main__":
    gitea.programs()
    sops.programs()
