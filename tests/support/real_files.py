"""The cases of the shared real-files.json: small inputs, each with the command that a user ran on them."""

import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.files import write_files

ROOT = Path(__file__).parents[2]


@dataclass
class Ran:
    folder: Path
    code: int
    said: str  # stdout and stderr, as a terminal shows them.

    def lines_with(self, text):
        return [line for line in self.said.splitlines() if text in line]

    def then(self, command):
        """Another command in the same folder."""
        return run_in(self.folder, command)


def run_case(shared, folder, id, command=None):
    """Write the case's files into `folder`, and run its own shell command there, or `command`."""
    [case] = [
        each for each in json.loads((shared / "cases" / "real-files.json").read_text()) if each["id"] == id
    ]
    write_files(folder, case["files"])
    return run_in(folder, command or case["command"])


def run_in(folder, command):
    program = f'slurmcd() {{ {shlex.quote(sys.executable)} -P -m reconciler "$@"; }}'
    done = subprocess.run(
        ["bash", "-c", f"{program}\n{command}"],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        check=False,
    )
    assert "Traceback" not in done.stdout, done.stdout
    return Ran(folder, done.returncode, done.stdout)
