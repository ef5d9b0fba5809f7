"""What the offline lab takes from Debian's archive: host programs, an engine, and base images."""

import os
import shutil
from pathlib import Path

from filelock import FileLock

from conformance.lab.cache import cache_dir, cached, fingerprint
from conformance.lab.programs import Word, run, step

# Debian 12's Docker asks for every capability under --privileged, and fails where root lacks one.
_ENGINE_SUITE = "trixie"
_ENGINE_PACKAGES = "docker.io,docker-cli,containerd,etcd-server"
_ENGINE_PROGRAMS = (
    "dockerd",
    "docker-proxy",
    "docker",
    "containerd",
    "containerd-shim-runc-v2",
    "ctr",
    "etcd",
)
_SLIM = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]

MACHINE_NETWORK = Path("/run/machine-network")


def online(*command: Word) -> list[Word]:
    """The command, on the machine's network even when called inside the lab's own."""
    return ["nsenter", f"--net={MACHINE_NETWORK}", *command] if MACHINE_NETWORK.exists() else list(command)


def require_programs(packages: dict[str, str]) -> None:
    """Install the package of each program that this machine lacks."""
    with FileLock(cache_dir() / "apt.lock"):
        missing = sorted({package for program, package in packages.items() if not shutil.which(program)})
        if missing:
            with step(f"Installing Debian's {', '.join(missing)}"):
                env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
                run(*online("apt-get", "update"))
                run(*online("apt-get", "install", "--yes", "--no-install-recommends", *missing), env=env)


def _bootstrap(suite: str, target: Path, *options: str) -> None:
    # With its own mounts and processes, an interrupted run can leave neither behind.
    alone = ("unshare", "--mount", "--pid", "--kill-child", "--mount-proc")
    # A mirror's copy of the index may be older than the week for which Debian signs it.
    lagging = '--aptopt=Acquire::Check-Valid-Until "false"'
    run(*online(*alone, "mmdebstrap", "--quiet", lagging, *options, suite, target))


def engine_programs() -> Path:
    """A folder with Docker, containerd and etcd, unpacked but not installed."""

    def unpack(folder: Path) -> None:
        with step("Downloading Docker, containerd and etcd from Debian"):
            tree = folder / "tree"
            _bootstrap(_ENGINE_SUITE, tree, "--variant=extract", f"--include={_ENGINE_PACKAGES}")
            for name in _ENGINE_PROGRAMS:
                next(tree.glob(f"usr/*bin/{name}")).rename(folder / name)
            (tree / "usr/bin/tini-static").rename(folder / "docker-init")
            shutil.rmtree(tree)

    return cached("engine", fingerprint(_ENGINE_SUITE, _ENGINE_PACKAGES, *_ENGINE_PROGRAMS), unpack)


def base_tree(suite: str) -> Path:
    """The files of a stand-in for the image debian:SUITE-slim."""

    def build(folder: Path) -> None:
        with step(f"Building a Debian {suite} base image"):
            _bootstrap(suite, folder / "tree", "--variant=minbase", "--dpkgopt=force-unsafe-io", *_SLIM)
            no_services = folder / "tree/usr/sbin/policy-rc.d"
            no_services.write_text("#!/bin/sh\nexit 101\n")
            no_services.chmod(0o755)

    return cached(f"debian-{suite}", fingerprint(*_SLIM), build) / "tree"
