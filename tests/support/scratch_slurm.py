"""Idle Slurm containers for the preflight, and configurations to boot in them."""

import shlex
import subprocess
from contextlib import contextmanager

from testcontainers.core.container import DockerContainer

from reconciler.findings import Origin
from reconciler.preflight.boot import Worker, preflight
from reconciler.shell import Result
from reconciler.slurm.files import SlurmFile

FALLBACK = Origin("cluster.yaml")
_IDLE = ["sh", "-c", "sleep 900 & wait"]
_END = "end of the script's output"


class KeptShell:
    """One `docker exec` for many scripts, as in the scratch pod. Errors arrive with the output."""

    def __init__(self, process):
        self.process = process

    def run(self, script, timeout=30):
        framed = f'(eval {shlex.quote(script)}) </dev/null 2>&1; printf "\\n%s %s\\n" "{_END}" $?\n'
        self.process.stdin.write(framed.encode())
        self.process.stdin.flush()
        out = ""
        while not (line := self.process.stdout.readline().decode(errors="replace")).startswith(_END):
            assert line, "the container's shell has ended"
            out += line
        return Result(int(line.removeprefix(_END)), out[:-1], "")


@contextmanager
def idle_container(image, *, user="65534", prepare=":", **options):
    """A shell in a container with no capabilities. `prepare` runs first, as root."""
    options = {"entrypoint": _IDLE, "cap_drop": ["ALL"], **options}
    with DockerContainer(image).with_kwargs(**options) as container:
        real = container.get_wrapped_container()
        prepared = real.exec_run(["sh", "-ec", prepare], user="0")
        assert prepared.exit_code == 0, prepared.output
        command = ["docker", "exec", "--interactive", f"--user={user}", real.id, "sh"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield KeptShell(process)


@contextmanager
def root_shell(image):
    """A function that runs a script as root in an idle container, and gives its output if it succeeds."""
    with DockerContainer(image).with_kwargs(entrypoint=_IDLE, user="0") as container:

        def sh(script):
            done = container.exec(["timeout", "120", "sh", "-ec", script])
            assert done.exit_code == 0, done.output
            return done.output.decode()

        yield sh


def files_of(base, lines=(), others=None):
    """`base` is slurmcd's part of slurm.conf, and `lines` are the user's, from extra.conf."""
    ours = [(line, None) for line in base.splitlines()]
    users = [(line, Origin("extra.conf", number)) for number, line in enumerate(lines, 1)]
    return {
        "slurm.conf": SlurmFile.from_lines(ours + users),
        **{name: SlurmFile.from_user(name, text) for name, text in (others or {}).items()},
    }


def verdict_on(files, controller, worker=None, node_conf="Feature=cpu", unseen=()):
    node_sets = {"set": (node_conf, Origin("values.yaml", 7))} if node_conf else {}
    workers = [Worker(worker, node_sets)] if worker else []
    return preflight(files, controller=controller, workers=workers, fallback=FALLBACK, unseen=unseen)
