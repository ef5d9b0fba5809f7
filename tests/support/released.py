"""Earlier releases, taken from this repository's history and run with today's interpreter and packages.

A release is a folder in tests/released that is named after its commit.
"""

import atexit
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from reconciler.findings import Trouble
from tests.conftest import cannot_run
from tests.support.files import write_files

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released"
RELEASES = sorted(folder.name for folder in RELEASED.glob("[0-9a-f]" * 7))


@dataclass(frozen=True)
class Version:
    """slurmcd as it is in one source tree."""

    folder: Path

    @property
    def env(self):
        """Puts the tree ahead of the installed package, and keeps the working directory off the path."""
        return {"PYTHONPATH": str(self.folder), "PYTHONSAFEPATH": "1"}

    @property
    def interpreter(self):
        return ("env", *(f"{name}={value}" for name, value in self.env.items()), sys.executable)

    @property
    def program(self):
        """For `Cluster.program`. env leaves no process of its own, so signals reach the daemon."""
        return (*self.interpreter, "-m", "reconciler")

    @property
    def project(self):
        return tomllib.loads(self.read("pyproject.toml"))["project"]

    def read(self, path):
        return (self.folder / path).read_text(encoding="utf-8")

    def python(self, *arguments, cwd=None):
        command = [*self.interpreter, *arguments]
        return subprocess.run(
            command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600
        )

    def slurmcd(self, *arguments, cwd=None):
        return self.python("-m", "reconciler", *arguments, cwd=cwd)

    def surface(self, *arguments):
        done = self.python(RELEASED / "surface.py", *arguments)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


TODAY = Version(ROOT)
every_release = pytest.mark.parametrize("commit", RELEASES)


@cache
def installed(commit):
    """The release, in a folder that lasts as long as this process."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", f"{commit}^{{commit}}"], capture_output=True)
    if archive.returncode:
        message = f"This checkout's history lacks release {commit}."
        cannot_run(Trouble(message, "Use a full clone, or run `git fetch --unshallow`."))
    folder = Path(tempfile.mkdtemp(prefix=f"slurmcd-{commit}-"))
    atexit.register(shutil.rmtree, folder)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    release = Version(folder)
    # Without metadata of its own, it would take some of its commands from today's entry points.
    write_metadata(folder, release.project)
    # Asked from the place where today's code is most likely to be picked up instead.
    found = release.python("-c", _WHERE, cwd=ROOT)
    assert found.stdout.splitlines() == [str(folder)] * 3, found
    return release


def both(commit):
    return installed(commit), TODAY


_WHERE = """
import importlib.metadata, pathlib, conformance, reconciler
for package in conformance, reconciler:
    print(pathlib.Path(package.__file__).parents[1])
print(importlib.metadata.distribution("slurmcd").locate_file(""))
"""


def write_metadata(folder, project):
    """What pip would leave for the `project` table of a pyproject.toml."""
    name, version = project["name"], project["version"]
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]\n", *(f"{key} = {value}\n" for key, value in entries.items())]
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {"METADATA": metadata, "entry_points.txt": "".join(lines)}
    write_files(folder / f"{name}-{version}.dist-info", files)
