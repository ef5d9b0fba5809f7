"""The tutorial's commands, read out of the page and typed into one shell."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[2] / "docs/tutorial.md"
CLUSTER = "campus"
_BREAK = "--- next command ---"


class Step(NamedTuple):
    command: str
    output: str


def steps(page):
    """Of the numbered sections. An `sh` block is one step that shows no output."""
    numbered = "".join(re.findall(r"(?ms)^## \d\..*?(?=^## |\Z)", page))
    found = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", numbered):
        if language == "sh":
            found.append(Step(block, ""))
        else:
            found += [Step(*each) for each in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", block)]
    return found


def type_in(commands, folder, seconds):
    """What each command printed, for as many as ended in time. The daemon ends with the shell."""
    script = "".join(f"{each}\necho '{_BREAK}'\n" for each in commands)
    own = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(folder / "cache"),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTHONUNBUFFERED": "1",  # Keeps stdout and stderr in the order that a terminal shows.
    }
    screen = folder / "screen.log"
    with screen.open("wb") as log:
        shell = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=os.environ | own,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        with suppress(subprocess.TimeoutExpired):
            shell.wait(seconds)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        shell.wait()
    return screen.read_text(encoding="utf-8").split(f"{_BREAK}\n")[:-1]
