"""A scratch daemon that stays up from one question to the next, and leaves nothing behind."""

import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

from reconciler.findings import Trouble
from reconciler.preflight.image import SEARCH_PATH, Image
from reconciler.preflight.scratch import Scratch, unscratch
from reconciler.preflight.session import OWN_ENVIRONMENT, write_files
from reconciler.render.rendered import WorkerSet
from reconciler.shell import Result, Shell, in_lane

# After this long the daemon is killed and its folder removed, even if slurmcd has died.
LIFE_SECONDS = 120

# `timeout` leads a process group of its own, so one signal ends all that the daemon started.
_START = """{search_path}
umask 077
mkdir {dir} && cd {dir} || exit
trap 'cd /; rm -rf {dir}' EXIT
set -e
{write_files}
{prepare}
mkfifo up
set +e
{own_environment}
trap - EXIT
(
  SLURM_CONF={dir}/etc/slurm.conf timeout -s KILL {seconds} sh ./boot 3>up &
  echo $! >group
  wait
  cd / && rm -rf {dir} || rm -rf {dir}
) </dev/null >/dev/null 2>&1 &
read -r _ <up && ! grep -q '^@exited' log || {{ echo @down; tail -n 400 log; }}"""

_BOOT = """{auth}
printf %s "$token" >token
{{ {start}; echo "@exited $?"; }} 2>&1 3>&- | tee log |
  {{ grep -q -e {ready} -e ^@exited; echo >&3; cat >/dev/null; }}
sleep {seconds}"""

_ENTER = """{search_path}
cd {dir} || exit
{own_environment}
export SLURM_CONF={dir}/etc/slurm.conf
[ ! -s token ] || export SLURM_JWT=$(cat token)
"""


@dataclass(frozen=True)
class Container:
    """An idle container of one of the cluster's images."""

    shell: Shell
    image: Image
    # The folders that the real pods mount and this one does not.
    unseen: Sequence[str] = ()

    def in_lane(self, name: str) -> "Container":
        return replace(self, shell=in_lane(self.shell, name))


@dataclass(frozen=True)
class Bench:
    """The containers of one scratch pod, which share a loopback."""

    controller: Container
    # Each with the node sets that it stands for.
    workers: Sequence[tuple[Container, Sequence[WorkerSet]]] = ()

    def in_lane(self, name: str) -> "Bench":
        return Bench(
            self.controller.in_lane(name), [(each.in_lane(name), sets) for each, sets in self.workers]
        )


class WontStart(Exception):
    """The message is the daemon's log."""


@dataclass(frozen=True)
class Sandbox:
    """A shell in the daemon's folder, whose Slurm commands reach that daemon and no other."""

    shell: Shell
    dir: str
    # On the monotonic clock, and before the daemon's start.
    began: float

    def run(self, script: str, timeout: float = 30) -> Result:
        enter = _ENTER.format(search_path=SEARCH_PATH, dir=self.dir, own_environment=OWN_ENVIRONMENT)
        result = self.shell.run(f"(\n{enter}{script}\n)", timeout)
        return Result(result.code, unscratch(result.out), unscratch(result.err))

    def has_lost_nodes(self, patience: float = 0) -> bool:
        """A slurmctld asks its nodes to register after 2 s, and gives no job to one that does not answer.

        It tries for `patience`, which is its MessageTimeout, or 10 s at most.
        """
        return time.monotonic() > self.began + 2 + patience and "*" in self.run("sinfo -a -h -o %t").out

    def complaints(self) -> list[str]:
        """The errors that it has logged."""
        return self.run("grep -E 'error: |fatal: ' log").out.splitlines()


@contextmanager
def running(
    shell: Shell, scratch: Scratch, *, auth: str, start: str, ready: str, prepare: str = ""
) -> Iterator[Sandbox]:
    """`prepare` runs once the files are written, `auth` before `start`, and `ready` is a line of the log."""
    boot = _BOOT.format(auth=auth, start=start, ready=shlex.quote(ready), seconds=LIFE_SECONDS)
    script = _START.format(
        search_path=SEARCH_PATH,
        dir=scratch.dir,
        write_files=write_files({**scratch.tree("etc"), **scratch.extra_files, "boot": boot}),
        prepare=prepare,
        own_environment=OWN_ENVIRONMENT,
        seconds=LIFE_SECONDS,
    )
    began = time.monotonic()
    try:
        result = shell.run(f"(\n{script}\n)", LIFE_SECONDS + 15)
        if result.out.startswith("@down"):
            raise WontStart(unscratch(result.out))
        if result.code:
            cause = (result.err.strip() or result.out.strip() or f"exit {result.code}").splitlines()[-1]
            raise Trouble(f"A scratch Slurm could not be set up: {cause}", "Give it room in a writable /tmp.")
        yield Sandbox(shell, scratch.dir, began)
    finally:
        with suppress(Trouble):
            shell.run(f'read -r group <{scratch.dir}/group && kill -s KILL -- "-$group" "$group"')
