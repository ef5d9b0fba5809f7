"""A Docker engine of the lab's own. Its images are kept between runs, and nothing else is."""

import re
import shutil
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from conformance.lab.cache import cache_dir
from conformance.lab.offline.debian import base_tree
from conformance.lab.programs import Server, pipe, run, succeeds

ENVIRONMENT = {
    "DOCKER_HOST": "unix:///run/docker.sock",
    "DOCKER_BUILDKIT": "0",  # BuildKit would ask a registry about each base image.
    "TESTCONTAINERS_RYUK_DISABLED": "true",  # Its image can't be pulled, and the engine's end does its job.
}
# The script `runtime` knows a build's steps by this cgroup.
BUILD_OPTIONS = ("--network=host", "--cgroup-parent=/online")
_CERTIFICATES = "/usr/local/share/machine-certificates.crt"


@contextmanager
def private_engine(log: Path) -> Iterator[None]:
    settings = Path("/run/daemon.json")  # In place of the machine's own.
    settings.write_text("{}")
    engine = Server(
        "dockerd",
        f"--config-file={settings}",
        f"--data-root={cache_dir() / 'docker'}",
        f"--add-runtime=lab={Path(__file__).with_name('runtime')}",
        "--default-runtime=lab",
        "--exec-opt=native.cgroupdriver=cgroupfs",
        log=log,
    )
    try:
        engine.wait_until(lambda: succeeds("docker", "info"), "the Docker engine")
        _remove_all_but_images()  # A lab that was killed outright had no time to.
        try:
            yield
        finally:
            _remove_all_but_images()
    finally:
        engine.stop()


def _remove_all_but_images() -> None:
    if containers := run("docker", "ps", "--all", "--quiet").split():
        succeeds("docker", "rm", "--force", "--volumes", *containers)  # Some may be going already.
    run("docker", "image", "prune", "--force", "--filter=until=168h")  # Untagged layers, once a week old.
    run("docker", "network", "prune", "--force")
    run("docker", "volume", "prune", "--force", "--all")


def _import_base(suite: str, name: str) -> None:
    tree = base_tree(suite)
    changes = ["ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 'CMD ["bash"]']
    if trusted := ssl.get_default_verify_paths().cafile:  # pip in a build must trust what the machine does.
        shutil.copyfile(trusted, tree / _CERTIFICATES.lstrip("/"))
        changes.append(f"ENV PIP_CERT={_CERTIFICATES}")
    importing = ["docker", "import", *(f"--change={change}" for change in changes), "-", name]
    pipe(["tar", "--create", "--directory", tree, "."], importing)


def provide_bases(dockerfile: Path) -> None:
    """Make a stand-in for each debian:SUITE-slim that the Dockerfile names."""
    for suite in sorted(set(re.findall(r"\bdebian:([a-z]+)-slim\b", dockerfile.read_text()))):
        name = f"debian:{suite}-slim"
        with FileLock(cache_dir() / f"import-{suite}.lock"):
            if not succeeds("docker", "image", "inspect", name):
                _import_base(suite, name)
