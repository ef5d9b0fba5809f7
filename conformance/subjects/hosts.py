"""Somewhere to run an image: a container in the lab, or a pod on an existing cluster."""

import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from conformance.driver import run
from reconciler.preflight.local import ProcessShell
from reconciler.shell import Shell

RUN_LABEL = "slurmcd.io/conformance"
# A waiting shell reaps what Slurm's daemons leave, and it ends by itself if the run is killed.
_IDLE = "trap exit TERM; sleep 3600 & wait"


def host_for(image: str, prefix: str, *, in_lab: bool) -> AbstractContextManager[Shell]:
    return _container(image, prefix) if in_lab else _pod(image, prefix)


@contextmanager
def _container(image: str, prefix: str) -> Iterator[Shell]:
    from testcontainers.core.container import DockerContainer

    container = DockerContainer(image).with_command(["-c", _IDLE])
    with container.with_kwargs(entrypoint="sh", user="0", labels={RUN_LABEL: prefix}):
        yield ProcessShell(["docker", "exec", "--interactive", container.get_wrapped_container().id])


@contextmanager
def _pod(image: str, namespace: str) -> Iterator[Shell]:
    name, kubectl = f"plain-{secrets.token_hex(3)}", ("kubectl", "--namespace", namespace)
    overrides = '{"spec": {"automountServiceAccountToken": false, "securityContext": {"runAsUser": 0}}}'
    options = (f"--image={image}", "--restart=Never", f"--overrides={overrides}")
    run(*kubectl, "run", name, *options, "--command", "--", "sh", "-c", _IDLE)
    try:
        run(*kubectl, "wait", f"pod/{name}", "--for=condition=Ready", "--timeout=5m")
        yield ProcessShell([*kubectl, "exec", "--stdin", name, "--"])
    finally:
        run(*kubectl, "delete", "pod", name, "--wait=false", check=False)
