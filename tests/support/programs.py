"""Programs that a test needs and that pip does not bring."""

import os
import shutil

import pytest


def require(program, package):
    """The program's path. Without it the test is skipped, or in CI fails."""
    path = shutil.which(program, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{program} is not installed (Debian package {package})")
    return path
