"""Runs git so that it never prompts, ends on time and leaves no child behind."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from reconciler.findings import Trouble
from reconciler.shell import Result

_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}


class GitRunner:
    def __init__(self, timeout: float) -> None:
        try:
            from git.cmd import Git  # Looks for the git program as it is imported.
        except ImportError:
            raise Trouble("The git program was not found.", "Install git, and put it on PATH.") from None
        self.timeout = timeout
        self._git: Any = Git("/")
        self._running: set[subprocess.Popen[bytes]] = set()
        self._closed = False
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def start(
        self, git_dir: Path, *args: str, env: Mapping[str, str] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        with self._lock:
            if self._closed:
                raise Trouble("slurmcd is stopping.")
            # In a session of its own, ssh has no terminal to ask on, and one signal reaches every helper.
            handle = self._git.execute(
                [self._git.GIT_PYTHON_GIT_EXECUTABLE, f"--git-dir={git_dir}", *args],
                as_process=True,
                istream=subprocess.PIPE,
                env={**_NO_PROMPTS, **(env or {})},
                start_new_session=True,
            )
            process: subprocess.Popen[bytes] = handle.proc
            self._running.add(process)
        try:
            with process:
                try:
                    yield process
                finally:
                    _kill(process)
        finally:
            with self._lock:
                self._running.discard(process)

    def run(self, git_dir: Path, *args: str, env: Mapping[str, str] | None = None) -> Result:
        """Raise `subprocess.TimeoutExpired` if it takes too long."""
        with self.start(git_dir, *args, env=env) as process:
            out, err = process.communicate(timeout=self.timeout)
        return Result(process.returncode, out.decode(errors="replace"), err.decode(errors="replace"))

    def close(self) -> None:
        """End whatever is running, from any thread, and start nothing more."""
        with self._lock:
            self._closed = True
            for process in self._running:
                _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
