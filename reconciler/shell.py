"""A POSIX shell beside a Slurm daemon, whether in a pod, in a container or on this machine."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Result:
    code: int
    out: str
    err: str


class Shell(Hashable, Protocol):
    def run(self, script: str, timeout: float = 30) -> Result:
        """Run `script` with `sh`, with no input. Raise `Trouble` if it can't be run or outlasts `timeout`."""
        ...


def in_lane(shell: Shell, name: str) -> Shell:
    """A shell in the same place, for a thread of that name. Most shells can be used by many at once."""
    return shell.in_lane(name) if hasattr(shell, "in_lane") else shell
