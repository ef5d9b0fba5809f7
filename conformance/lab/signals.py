"""Ending cleanly on Ctrl-C, SIGTERM or a closed terminal."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from conformance.lab.programs import Word
from reconciler.findings import Trouble

_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _on_ending(handler: Callable[[int], None]) -> None:
    for number in _ENDING:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
            signal.signal(number, lambda received, _: handler(received))


def unwind_on_signal() -> None:
    """Make the first signal run every clean-up on its way out. Later ones can't interrupt that."""

    def unwind(number: int) -> None:
        ignore_signals()
        raise SystemExit(128 + number)

    _on_ending(unwind)


def ignore_signals() -> None:
    _on_ending(lambda number: None)


def _has_the_terminal() -> bool:
    with suppress(OSError), Path("/dev/tty").open() as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def forward_signals(pid: int, then: Callable[[], object] = lambda: None) -> None:
    def forward(number: int) -> None:
        # The terminal has sent Ctrl-C to the child too, and it may mean to carry on, as a shell does.
        if number != signal.SIGINT or not _has_the_terminal():
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            then()

    _on_ending(forward)


def shell_status(code: int) -> int:
    return 128 - code if code < 0 else code


def run_in_front(
    command: Sequence[Word], env: Mapping[str, str], grace: int, keep: Sequence[int] = ()
) -> int:
    """Run a command with our input, output and signals. One that outlasts a signal by `grace` s is killed."""
    early: list[int] = []  # Signals that come while the child starts.
    _on_ending(early.append)
    try:
        child = subprocess.Popen(command, env=env, pass_fds=keep)
    except OSError as error:
        raise Trouble(f"{command[0]} can't be run: {error.strerror}.") from None
    signal.signal(signal.SIGALRM, lambda *_: child.kill())
    forward_signals(child.pid, then=lambda: signal.alarm(grace))
    for number in early:
        signal.raise_signal(number)
    code = child.wait()
    ignore_signals()
    signal.alarm(0)
    return shell_status(code)
