"""Running other programs, waiting for them, and saying what is going on."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from reconciler.findings import Trouble

Word = str | Path


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


@contextmanager
def step(doing: str) -> Iterator[None]:
    say(f"{doing} ...")
    started = time.monotonic()
    yield
    say(f"{doing}: done in {time.monotonic() - started:.0f} s")


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.strip().splitlines()[-count:])


def run(*command: Word, stdin: str = "", env: Mapping[str, str] | None = None) -> str:
    """The command's output. A failure is `Trouble`, with the end of what the command said."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, env=env, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise Trouble(f"{words[0]} can't be run: {error.strerror}.") from None
    if done.returncode != 0:
        said = last_lines(f"{last_lines(done.stdout)}\n{done.stderr}", 25)
        raise Trouble(f"`{' '.join(words[:4])}` failed with exit code {done.returncode}:\n{said}")
    return done.stdout


def pipe(source: Sequence[Word], sink: Sequence[Word]) -> str:
    """Feed one command's output to another. Either one's failure is `Trouble`."""
    line = " | ".join(shlex.join(map(str, command)) for command in (source, sink))
    return run("bash", "-o", "pipefail", "-c", line)


def succeeds(*command: Word) -> bool:
    try:
        run(*command)
    except Trouble:
        return False
    return True


def wait_until(
    condition: Callable[[], object], what: str, timeout: float = 300, interval: float = 0.25
) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise Trouble(f"Waited {timeout:.0f} s for {what}.")
        time.sleep(interval)


class Server:
    """A program that runs in the background, out of reach of the terminal's Ctrl-C, until it is stopped."""

    def __init__(self, *command: Word, log: Path) -> None:
        self.name, self.log = Path(command[0]).name, log
        with log.open("w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
            )

    def wait_until(
        self, condition: Callable[[], object], what: str, timeout: float = 300, interval: float = 0.25
    ) -> None:
        def holds() -> object:
            if self.process.poll() is not None:
                raise Trouble(f"{self.name} ended early:\n{last_lines(self.log.read_text(errors='replace'))}")
            return condition()

        wait_until(holds, f"{what} (see {self.log})", timeout, interval)

    def stop(self, grace: float = 30) -> None:
        self.process.terminate()
        try:
            self.process.wait(grace)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
