"""The preflight on a laptop or in a pull request: in Docker, or else on a local Slurm."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from reconciler.findings import Finding, Origin, Trouble, info
from reconciler.preflight.boot import NodeSets, Worker, preflight
from reconciler.preflight.image import SEARCH_PATH
from reconciler.render.rendered import Rendered
from reconciler.shell import Result

_PULL_SECONDS = 900
# The container ends and removes itself after this long, even if slurmcd is killed.
_CONTAINER_SECONDS = 1800
_NOBODY = "65534"


@dataclass(frozen=True, eq=False)
class ProcessShell:
    """`sh` on this machine, or behind a command such as `docker exec -i NAME`."""

    prefix: Sequence[str] = ()

    def run(self, script: str, timeout: float = 30) -> Result:
        # A script may be longer than an argument can be.
        return _call([*self.prefix, "sh", "-s"], timeout, f"{{\n{script}\n}} </dev/null\n")


def preflight_rendered(rendered: Rendered, fallback: Origin) -> list[Finding]:
    if rendered.controller_image is None:
        return [
            info("preflight-skipped", fallback, "This target names no Slurm image, so nothing was booted.")
        ]
    if shutil.which("docker") and _call(["docker", "version"], 30).code == 0:
        return _in_docker(rendered, rendered.controller_image, fallback)
    if ProcessShell().run(f"{SEARCH_PATH}; command -v slurmctld && command -v scontrol").code == 0:
        return _on_this_machine(rendered, fallback)
    raise Trouble(
        "--preflight needs a running Docker engine or an installed slurmctld, and found neither.",
        "Start Docker, install Slurm, or leave --preflight out.",
    )


def _in_docker(rendered: Rendered, controller_image: str, fallback: Origin) -> list[Finding]:
    worker_images = dict.fromkeys(worker.image for worker in rendered.workers)
    pods = [rendered.controller_pod, *(worker.pod for worker in rendered.workers)]
    mounts = [
        mount for pod in pods for box in pod.get("containers", []) for mount in box.get("volumeMounts", [])
    ]
    with ExitStack() as stack:
        shells = {
            image: stack.enter_context(_container(image)) for image in {controller_image, *worker_images}
        }
        return preflight(
            rendered.files,
            controller=shells[controller_image],
            workers=[Worker(shells[image], _node_sets(rendered, fallback, image)) for image in worker_images],
            fallback=fallback,
            unseen=[mount["mountPath"] for mount in mounts],
        ).findings


def _on_this_machine(rendered: Rendered, fallback: Origin) -> list[Finding]:
    """This machine is not the image, so its files and plugins prove nothing about the cluster's."""
    shell = ProcessShell()
    has_slurmd = shell.run(f"{SEARCH_PATH}; command -v slurmd").code == 0
    workers = [Worker(shell, _node_sets(rendered, fallback))] if has_slurmd and rendered.workers else []
    verdict = preflight(rendered.files, controller=shell, workers=workers, fallback=fallback, unseen=["/"])
    version = shell.run(f"{SEARCH_PATH}; slurmctld -V").out.strip()
    booted = "slurmctld and slurmd" if workers else "slurmctld alone"
    return [
        *(replace(f, severity="warning") if f.id == "missing-plugin" else f for f in verdict.findings),
        info(
            "preflight-local",
            fallback,
            f"The preflight booted this machine's {booted} ({version}), not the cluster's images.",
            "Start Docker to test the images' own release, plugins and scripts.",
        ),
    ]


def _node_sets(rendered: Rendered, fallback: Origin, image: str | None = None) -> NodeSets:
    return {w.name: (w.conf, w.origin or fallback) for w in rendered.workers if image in (None, w.image)}


@contextmanager
def _container(image: str) -> Iterator[ProcessShell]:
    confined = ["--network=none", "--cap-drop=ALL", "--security-opt=no-new-privileges", f"--user={_NOBODY}"]
    # A waiting shell reaps the orphans of each boot, which `sleep` alone would not.
    idle = ["--entrypoint=sh", "--", image, "-c", f"sleep {_CONTAINER_SECONDS} & wait"]
    started = _call(["docker", "run", "--detach", "--rm", *confined, *idle], _PULL_SECONDS)
    if started.code != 0:
        lines = [line for line in started.err.splitlines() if line.strip() and "--help" not in line]
        raise Trouble(
            f"Docker could not start {image}: {lines[-1] if lines else f'exit {started.code}'}",
            "Check the image's name, and that `docker pull` can fetch it.",
        )
    name = started.out.strip()
    try:
        yield ProcessShell(["docker", "exec", "--interactive", name])
    finally:
        _call(["docker", "rm", "--force", name], 60)


def _call(command: list[str], timeout: float, stdin: str = "") -> Result:
    try:
        done = subprocess.run(
            command, input=stdin.encode(), capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired:
        raise Trouble(f"{command[0]} did not finish within {timeout:g} s.") from None
    except OSError as cause:
        raise Trouble(f"{command[0]} could not be run: {cause.strerror}.") from None
    return Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
