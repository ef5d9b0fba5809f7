"""Namespaces and cgroups of the lab's own, so that all of it ends with its first process.

`run_isolated` starts this module again under `unshare`, where it furnishes the namespaces and runs a command.
"""

import ctypes
import os
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from conformance.lab.cache import cache_dir, fingerprint
from conformance.lab.offline.debian import MACHINE_NETWORK
from conformance.lab.programs import run, say, wait_until
from conformance.lab.signals import forward_signals, run_in_front, shell_status
from reconciler.findings import Trouble

_HIERARCHIES = Path("/sys/fs/cgroup")
# Namespaces, from <sched.h>: os.unshare and os.setns came with Python 3.12.
_MOUNT, _CGROUP, _PID, _NETWORK = 0x20000, 0x2000000, 0x20000000, 0x40000000


def _hierarchies() -> dict[str, Path]:
    """Our cgroup in each hierarchy that is mounted, by its controllers. cgroup v2 has the empty name."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if _mount_point(controllers).exists():
            found[controllers] = _mount_point(controllers) / path.lstrip("/")
    return found


def _mount_point(controllers: str) -> Path:
    if (_HIERARCHIES / "cgroup.controllers").exists() and not controllers:
        return _HIERARCHIES
    return _HIERARCHIES / (controllers.removeprefix("name=") or "unified")


def _boxes() -> list[Path]:
    name = f"slurmcd-lab-{fingerprint(str(cache_dir()))}"
    return [cgroup / name for cgroup in _hierarchies().values()]


def _remove_boxes() -> bool:
    for box in _boxes():
        for folder, _, _ in os.walk(box, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
    return not any(box.exists() for box in _boxes())


def run_isolated(command: Sequence[str], env: Mapping[str, str], lock: int) -> int:
    """Run the command in the lab's namespaces, which hold `lock` for as long as they last."""
    if not os.access(_mount_point("pids" if "pids" in _hierarchies() else ""), os.W_OK):
        raise Trouble("A private engine needs to make cgroups, and can't here.", "Use a privileged shell.")
    wait_until(_remove_boxes, "an earlier lab's processes to end", 60)
    try:
        with Path("/proc/self/ns/net").open() as network:
            inside = [sys.executable, "-P", "-m", __name__, str(network.fileno()), *command]
            # Should this process be killed outright, the lab still hears of it.
            launcher = ["setpriv", "--pdeathsig=TERM", "unshare", "--net", "--mount", *inside]
            return run_in_front(launcher, env, grace=300, keep=[network.fileno(), lock])
    finally:
        wait_until(_remove_boxes, "the lab's processes to end", 60)


def join() -> None:
    """Put the children that this process starts from now on in the running lab's namespaces."""
    here, first = Path.cwd(), Path("/proc", _first_process().read_text())
    try:
        if __name__ not in (first / "cmdline").read_text():
            raise ProcessLookupError
        process = os.pidfd_open(int(first.name))
    except OSError:
        raise Trouble(
            "The lab's processes can't be seen from here.", "Start one with `slurmcd lab run`."
        ) from None
    if ctypes.CDLL(None).setns(process, _NETWORK | _MOUNT | _PID) != 0:
        raise Trouble("The lab's namespaces can't be entered.", "Enter as root.")
    os.close(process)
    os.chdir(here)


def _first_process() -> Path:
    return cache_dir() / "running" / "first-process"


def _enter_boxes() -> None:
    for box in _boxes():
        box.mkdir()
        if (box / "cpuset.cpus").exists() and (box / "tasks").exists():  # On v1, a new cpuset is empty.
            for name in ("cpuset.cpus", "cpuset.mems"):
                (box / name).write_text((box.parent / name).read_text())
        (box / "cgroup.procs").write_text("0")


def _mount_cgroups() -> None:
    """Mount each hierarchy afresh, so that the engine takes our cgroup for the root."""
    mounts = {controllers: _mount_point(controllers) for controllers in _hierarchies()}
    run("umount", "--recursive", _HIERARCHIES)
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    if _HIERARCHIES not in mounts.values():
        run("mount", "-t", "tmpfs", "tmpfs", _HIERARCHIES)
    for controllers, folder in mounts.items():
        folder.mkdir(exist_ok=True)
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        run("mount", "-t", *(("cgroup", "-o", options) if controllers else ("cgroup2",)), "cgroup", folder)


def _set_up_network(machine_network: str) -> None:
    resolvers = Path("/etc/resolv.conf")
    settings, target = resolvers.read_text(), resolvers.resolve()
    run("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    if not target.exists():  # It was a link into /run.
        target.parent.mkdir(parents=True)
        target.write_text(settings)
    MACHINE_NETWORK.touch()
    run("mount", "--no-canonicalize", "--bind", f"/proc/1/fd/{machine_network}", MACHINE_NETWORK)
    run("ip", "link", "set", "lo", "up")
    # No resolver can be reached from here. Holding their addresses makes a look-up fail at once.
    for address in re.findall(r"^nameserver\s+([\d.]+)\s*$", settings, re.MULTILINE):
        run("ip", "address", "replace", f"{address}/32", "dev", "lo")
    Path("/proc/sys/net/ipv4/icmp_ratelimit").write_text("0")


def _fork_and_wait() -> None:
    """Return in the child. The parent passes signals on, reaps orphans, and exits as the child does."""
    child = os.fork()
    if child == 0:
        return
    forward_signals(child)
    while True:
        pid, status = os.wait()
        if pid == child:
            sys.exit(shell_status(os.waitstatus_to_exitcode(status)))


def _furnish(machine_network: str, *command: str) -> None:
    _enter_boxes()
    if ctypes.CDLL(None).unshare(_CGROUP | _PID) != 0:
        raise Trouble("This kernel refuses the lab its cgroup and process namespaces.")
    _fork_and_wait()
    _first_process().write_text(str(Path("/proc/self").readlink()))  # Still the machine's /proc and number.
    run("mount", "-t", "proc", "proc", "/proc")
    _mount_cgroups()
    _set_up_network(machine_network)
    run("mount", "--make-rshared", "/")
    _fork_and_wait()
    os.execv(command[0], command)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        _furnish(*sys.argv[1:])
    except Trouble as trouble:
        say(f"{trouble} {trouble.fix}")
        sys.exit(1)
