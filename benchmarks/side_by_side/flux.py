"""Flux's own controllers, run on loopback beside the lab, as slurmcd's daemon is."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conformance.driver import run
from reconciler.findings import Trouble
from reconciler.kube.ref import Object
from tests.support.servers import free_port

PROGRAMS = "SLURMCD_FLUX"
_CONTROLLERS = ("source", "kustomize", "notification")


def programs() -> Path:
    folder = Path(os.environ.get(PROGRAMS, ""))
    if not all((folder / f"{name}-controller").is_file() for name in _CONTROLLERS):
        fix = f"Name a folder in {PROGRAMS} that has them, with their CRDs in crds/."
        raise Trouble("Flux's source, kustomize and notification controllers are not here.", fix)
    return folder


@contextmanager
def running(scratch: Path) -> Iterator[str]:
    """Yields the URL of its webhook receiver."""
    folder, storage, receiver = programs(), _address(), _address()
    (scratch / "artifacts").mkdir()
    flags = {
        "source": [f"--storage-{key}={storage}" for key in ("addr", "adv-addr")]
        + [f"--storage-path={scratch / 'artifacts'}"],
        "notification": [f"--receiverAddr={receiver}", f"--events-addr={_address()}"],
    }
    with ExitStack() as stack, (scratch / "flux.log").open("wb") as log:
        run("kubectl", "apply", "--server-side", "--filename", folder / "crds")
        stack.callback(run, "kubectl", "delete", "--wait=false", "--filename", folder / "crds")
        run("kubectl", "wait", "--for=condition=Established", "--filename", folder / "crds")
        for name in _CONTROLLERS:
            command = [str(folder / f"{name}-controller"), "--metrics-addr=0", f"--health-addr={_address()}"]
            process = stack.enter_context(
                subprocess.Popen([*command, *flags.get(name, [])], stdout=log, stderr=log)
            )
            stack.callback(process.terminate)
        yield f"http://{receiver}"


def _address() -> str:
    return f"127.0.0.1:{free_port()}"


def objects(name: str, url: str) -> list[Object]:
    """A source, a Kustomization that prunes and waits for health, and a webhook for the source."""
    metadata, source = {"name": name, "namespace": name}, {"kind": "GitRepository", "name": name}
    applying = {"sourceRef": source, "path": "./manifests", "prune": True, "wait": True, "timeout": "1m"}
    specs = {
        ("source", "GitRepository"): {"url": url, "ref": {"branch": "main"}, "interval": "1m"},
        ("kustomize", "Kustomization"): applying | {"interval": "10m", "retryInterval": "5s"},
        ("notification", "Receiver"): {"type": "generic", "secretRef": {"name": name}, "resources": [source]},
    }
    return [
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"token": name}},
        *(
            {"apiVersion": f"{group}.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec}
            for (group, kind), spec in specs.items()
        ),
    ]
