"""`slurmcd comment`, as a CI job runs it."""

import os
import subprocess
import sys

from reconciler.cli.init import starter_files

# Where the tests themselves run in CI, these would lead to the real host.
_OF_CI = ("GITHUB_", "GITLAB_", "GITEA_", "CI_", "SLURMCD_")


def comment(checkout, *arguments, **env):
    usual = {name: value for name, value in os.environ.items() if not name.startswith(_OF_CI)}
    done = subprocess.run(
        [sys.executable, "-m", "reconciler", "comment", *map(str, arguments)],
        cwd=checkout,
        env=usual | env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    for token in (value for name, value in env.items() if name.endswith("_TOKEN")):
        assert token not in done.stdout + done.stderr
    return done


def starter(folder="clusters/demo"):
    return {f"{folder}/{name}": text for name, text in starter_files().items()}


def setting(line, folder="clusters/demo"):
    return {f"{folder}/extra.conf": f"{line}\n"}
