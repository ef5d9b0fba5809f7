"""One run of the lab: choose an engine, start kind, run the command, and take it all down."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conformance.lab import images
from conformance.lab.cache import cache_dir
from conformance.lab.kind import kind_cluster
from conformance.lab.offline import debian, engine, isolation, node_image
from conformance.lab.programs import Server, run, say, step, succeeds
from conformance.lab.running import Lab
from conformance.lab.signals import run_in_front, unwind_on_signal
from conformance.lab.tools import KUBERNETES, fetch_tools
from reconciler.findings import Trouble

_KINDEST_NODE = f"kindest/node:v{KUBERNETES}"
_HOST_PROGRAMS = {"mmdebstrap": "mmdebstrap", "runc": "runc", "iptables": "iptables", "ip": "iproute2"}
_GRACE = 30  # Seconds that the command gets to end by itself after a signal.


def run_in_lab(command: Sequence[str], *, workers: int = 0, release: str = images.RELEASES[0]) -> int:
    """Run a command beside a fresh cluster, and return its exit code. Call this from the main thread."""
    images.slurm_image(release)
    unwind_on_signal()
    with _only_lab() as (folder, lock):
        _prepend_to_path(fetch_tools().bin)
        if not (shutil.which(command[0]) or command[0] == "docker"):
            raise Trouble(f"There is no program {command[0]!r} to run.", "Check its name and PATH.")
        lab = Lab(folder, release, offline=not _has_engine_and_registry())
        lab.save()
        os.environ.update(SLURMCD_LAB=str(folder), KUBECONFIG=str(lab.kubeconfig))
        if not lab.offline:
            return _serve(lab, _KINDEST_NODE, workers, command)
        _prepare_offline()
        inside = [sys.executable, "-P", "-m", __name__, str(workers), *command]
        return isolation.run_isolated(inside, os.environ, lock)


def enter_lab(command: Sequence[str]) -> int:
    """Run a command in the lab that another terminal has started."""
    try:
        entry = json.loads((cache_dir() / "running" / "entry.json").read_text())
    except FileNotFoundError:
        raise Trouble("No lab is ready.", "Start one with `slurmcd lab run`.") from None
    env = {**os.environ, **entry["environment"]}
    env["PATH"] = os.pathsep.join([*entry["programs"], os.environ["PATH"]])
    if entry["offline"] and not debian.MACHINE_NETWORK.exists():  # That file is seen only from inside.
        isolation.join()
    return run_in_front(command, env, _GRACE)


@contextmanager
def _only_lab() -> Iterator[tuple[Path, int]]:
    with (cache_dir() / "running.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            fix = "Wait for it to end, or join it with `slurmcd lab enter -- COMMAND`."
            raise Trouble("Another lab is running, and there is room for one.", fix) from None
        folder = cache_dir() / "running"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(mode=0o700)
        try:
            yield folder, lock.fileno()
        finally:
            shutil.rmtree(folder)


def _prepend_to_path(folder: Path) -> None:
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def _has_engine_and_registry() -> bool:
    if not succeeds("docker", "info"):
        return False
    if succeeds("docker", "image", "inspect", _KINDEST_NODE):
        return True
    with step(f"Pulling {_KINDEST_NODE}"):
        return succeeds("docker", "pull", _KINDEST_NODE)


def _prepare_offline() -> None:
    if os.geteuid() != 0 or not Path("/etc/debian_version").exists():
        raise Trouble(
            f"The lab found no Docker engine that has or can pull {_KINDEST_NODE}.",
            "Start Docker and check that `docker info` works, or run as root on Debian for a private engine.",
        )
    say("No Docker engine with a registry was found, so the lab runs a private one, built from packages.")
    debian.require_programs(_HOST_PROGRAMS)
    _prepend_to_path(debian.engine_programs())
    node_image.node_programs()
    for name in ("DOCKER_CONTEXT", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"):
        os.environ.pop(name, None)
    os.environ.update(engine.ENVIRONMENT)


def _serve(lab: Lab, node: str, workers: int, command: Sequence[str]) -> int:
    run("docker", "tag", lab.image(), images.LAB_IMAGE)
    with kind_cluster(lab, node, workers), ExitStack() as stack:
        if lab.offline:
            volumes = (sys.executable, "-P", "-m", "conformance.lab.offline.volumes")
            stack.callback(Server(*volumes, log=lab.folder / "volumes.log").stop)
        _publish_entry(lab)
        return run_in_front(command, os.environ, _GRACE)


def _publish_entry(lab: Lab) -> None:
    names = ["SLURMCD_LAB", "KUBECONFIG", *(engine.ENVIRONMENT if lab.offline else ())]
    entry = {
        "offline": lab.offline,
        "environment": {name: os.environ[name] for name in names},
        "programs": [path for path in os.get_exec_path() if Path(path).is_relative_to(cache_dir())],
    }
    (lab.folder / "entry.json").write_text(json.dumps(entry))


def _serve_offline(workers: str, *command: str) -> int:
    lab = Lab.current()
    with engine.private_engine(log=cache_dir() / "dockerd.log"):
        return _serve(lab, node_image.build_node_image(), int(workers), command)


if __name__ == "__main__":  # In the lab's own namespaces.
    unwind_on_signal()
    try:
        sys.exit(_serve_offline(*sys.argv[1:]))
    except Trouble as trouble:
        say(f"{trouble} {trouble.fix}")
        sys.exit(1)
